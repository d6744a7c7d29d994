from django.urls import path

from portal.administration import audit_views, views

urlpatterns = [
    path("tokens/", views.own_tokens, name="own-tokens"),
    path("tokens/<int:pk>/revoke/", views.revoke, name="revoke-token"),
    path("users/", views.users, name="users"),
    path("users/new/", views.edit_user, name="new-user"),
    path("users/<int:pk>/", views.edit_user, name="user"),
    path("users/<int:pk>/reset-link/", views.reset_link, name="reset-link"),
    path("users/<int:pk>/reset-second-factor/", views.reset_second_factor, name="reset-second-factor"),
    path("login-rules/", views.login_rules, name="login-rules"),
    path("devices/", views.devices, name="devices"),
    path("devices/new/", views.edit_device, name="new-device"),
    path("devices/<int:pk>/", views.edit_device, name="device"),
    path("devices/<int:pk>/tokens/", views.new_device_token, name="new-device-token"),
    path("lab/", views.lab, name="lab"),
    path("audit/", audit_views.audit_trail, name="audit"),
]
