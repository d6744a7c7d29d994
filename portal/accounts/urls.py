from django.urls import path

from portal.accounts import logins

urlpatterns = [
    path("login/", logins.LogIn.as_view(), name="login"),
    path("logout/", logins.LogOut.as_view(), name="logout"),
    path("setup/<str:key>/", logins.first_account, name="first-account"),
    path("password/", logins.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", logins.SetPassword.as_view(), name="set-password"),
]
