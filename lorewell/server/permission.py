"""Authorisation: checks a call against a key's roles, tenant and user."""

from lorewell.http.key_rights import row_under, tenant_under, user_under
from lorewell.http.operations import Operation
from lorewell.http.signatures import Arguments
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import AccessError
from lorewell.schemas.events.rows import Row


def permitted(rights: Rights, operation: Operation, arguments: Arguments) -> Arguments:
    """Returns the arguments, confined to the key's tenant and user, or raises AccessError."""
    if "admin" not in rights.roles and not operation.roles <= rights.roles:
        roles = " and ".join(sorted(operation.roles))
        raise AccessError(f"`{operation.name}` needs a key with the role {roles}.")
    if rights.tenant is None:
        return arguments
    match operation.extent:
        case "nothing":
            return arguments
        case "events" if "rows" in arguments:
            return {"rows": [row_under(rights, row) for row in arguments["rows"]]}
        case "events":
            rows = (row_under(rights, Row("", "", event)) for event in arguments["events"])
            return {"events": [row.data for row in rows]}
        # With no user, an export or a backfill means the whole store.
        case "user" if arguments.get("user_id") is not None:
            arguments = arguments | {"user_id": user_under(rights, arguments["user_id"])}
        case "tenant" if rights.user_id is None:
            pass
        case "tenant":
            raise AccessError(f"`{operation.name}` needs a key that is not bound to a user.")
        case _:
            raise AccessError(f"`{operation.name}` of the whole store needs a key for all tenants.")
    return arguments | {"tenant": tenant_under(rights, arguments.get("tenant"))}


def may(rights: Rights | None, operation: Operation) -> bool:
    """Whether the key may call the operation for at least one user."""
    if rights is None:
        return False
    try:
        permitted(rights, operation, {"user_id": rights.user_id or "anyone", "events": []})
    except AccessError:
        return False
    return True
