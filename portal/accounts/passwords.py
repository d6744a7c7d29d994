"""What follows a new password, however it was set."""

from axes.utils import reset as unlock

from portal.accounts.models import User
from portal.accounts.roles import Actor
from portal.accounts.tokens import revoke_all_tokens
from portal.audit.trail import record


def note_new_password(actor: Actor, user: User) -> int:
    """Whoever knew the old password could have made a token, so all end. Returns how many did.

    Call it in the transaction that saved the password. Django itself ends the user's other logins.
    """
    unlock(username=user.username.lower())
    record(actor, "user.password_set", user)
    return revoke_all_tokens(actor, user, why="a new password was set")
