"""Who may do what. Every door asks here."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator

from endorank.errors import Forbidden
from endorank.values import Name, Value, not_blank


class Role(StrEnum):
    """A user's job, which decides their permissions."""

    SYSTEM = "system"
    RATER = "rater"
    VIEWER = "viewer"
    ADMIN = "admin"


class Permission(StrEnum):
    """A kind of action. Its value completes the sentence "this role may not ..."."""

    SEND = "send studies"
    READ = "read studies"
    LABEL = "compare and grade frames"
    MANAGE = "manage the service"


_GRANTS = {
    Role.SYSTEM: {Permission.SEND, Permission.READ},
    Role.RATER: {Permission.LABEL},
    Role.VIEWER: {Permission.READ},
    Role.ADMIN: set(Permission),
}


class User(Value):
    """A person or a system that holds a token."""

    name: Annotated[Name, AfterValidator(not_blank)]
    role: Role

    def may(self, permission: Permission) -> bool:
        return permission in _GRANTS[self.role]

    def answers_for(self, sender: str) -> bool:
        """Whether they may change or delete a study that this user sent."""
        return self.name == sender or self.may(Permission.MANAGE)

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise Forbidden(f"the role {self.role} may not {permission}")
