"""The hospital's login, by OpenID Connect."""
