from django.urls import path

from portal.accounts import code_views, logins

urlpatterns = [
    path("login/", logins.LogIn.as_view(), name="login"),
    path("login/code/", code_views.login_code, name="login-code"),
    path("logged-in/", logins.logged_in, name="logged-in"),
    path("second-factor/", code_views.own_factor, name="second-factor"),
    path("logout/", logins.LogOut.as_view(), name="logout"),
    path("setup/<str:key>/", logins.first_account, name="first-account"),
    path("password/", logins.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", logins.SetPassword.as_view(), name="set-password"),
]
