"""What follows a new password, however it was set."""

from axes.utils import reset as unlock

from portal.accounts.models import Identity, User
from portal.accounts.roles import Actor
from portal.accounts.tokens import revoke_all_tokens
from portal.audit.trail import record


def note_new_password(actor: Actor, user: User) -> int:
    """Whoever knew the old password could have made a token, so all end. Returns how many did.

    Call it in the transaction that saved the password. Django itself ends the user's other logins.
    """
    unlock(username=user.username.lower())
    record(actor, "user.password_set", user)
    if Identity.objects.filter(user=user).delete()[0]:  # She is no longer the hospital's to let in.
        record(actor, "user.unlinked", user)
    return revoke_all_tokens(actor, user, why="a new password was set")
