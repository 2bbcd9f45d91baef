from django.urls import path

from annotate.accounts import sso, views

urlpatterns = [
    path("accounts/login/", views.SignInView.as_view(), name="login"),
    path("accounts/sso/", sso.start_sign_in, name="sso"),
    path("accounts/sso/callback/", sso.complete_sign_in, name="sso-callback"),
    path("accounts/logout/", views.SignOutView.as_view(), name="logout"),
    path("accounts/password/", views.ChangePasswordView.as_view(), name="change-password"),
    path("accounts/password/<uidb64>/<token>/", views.SetPasswordView.as_view(), name="set-password"),
    path("accounts/", views.show_account, name="account"),
    path("accounts/tokens/<int:pk>/revoke/", views.revoke_token, name="revoke-token"),
]
