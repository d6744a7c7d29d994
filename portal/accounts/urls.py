from django.urls import path

from portal.accounts import logins, views

urlpatterns = [
    path("login/", logins.LogIn.as_view(), name="login"),
    path("logout/", logins.LogOut.as_view(), name="logout"),
    path("setup/<str:key>/", logins.first_account, name="first-account"),
    path("password/", logins.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", logins.SetPassword.as_view(), name="set-password"),
    path("tokens/", views.own_tokens, name="own-tokens"),
    path("tokens/<int:pk>/revoke/", views.revoke, name="revoke-token"),
    path("users/", views.users, name="users"),
    path("users/new/", views.edit_user, name="new-user"),
    path("users/<int:pk>/", views.edit_user, name="user"),
    path("users/<int:pk>/reset-link/", views.reset_link, name="reset-link"),
    path("devices/", views.devices, name="devices"),
    path("devices/new/", views.edit_device, name="new-device"),
    path("devices/<int:pk>/", views.edit_device, name="device"),
    path("devices/<int:pk>/tokens/", views.new_device_token, name="new-device-token"),
    path("lab/", views.lab, name="lab"),
]
