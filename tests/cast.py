"""The standing cast. Each member's username is also the name of its fixture."""

PASSWORD = "a long test password"
USERS = {
    "admin": {"name": "Lab Admin", "is_admin": True},
    "cytotech": {"name": "First Cytotechnologist", "is_cytotechnologist": True},
    "rescreener": {"name": "Senior Cytotechnologist", "is_cytotechnologist": True, "can_rescreen": True},
    "pathologist": {"name": "First Pathologist", "is_pathologist": True},
    "second_pathologist": {"name": "Second Pathologist", "is_pathologist": True},
}


def make_user(username):
    from portal.accounts.models import User

    user = User(username=username, **USERS[username])
    user.set_password(PASSWORD)
    user.save()
    return user
