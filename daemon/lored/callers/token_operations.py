"""Listing, creating and revoking the tokens that agents send to the HTTP listener."""

from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.callers.tokens import Access, Token, Tokens
from lored.model.caller import EVERY, PUBLIC
from lored.model.errors import Invalid
from lored.model.screen import Screen, check_namespace
from lored.writer.requests import Request


class CreateToken(Request, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="What it is for. Entries record it as their host.")]
    access: Annotated[Access, Meta(description="Default: read-only.")] = "read-only"
    namespaces: Annotated[
        list[str], Meta(description="Those it holds beside public; it writes to the first. Default: public alone.")
    ] = []
    stores: Annotated[list[str], Meta(description="The team stores that it reaches. Default: none.")] = []


class RevokeToken(Request, frozen=True, kw_only=True):
    name: str


class TokenList(Struct, frozen=True):
    tokens: list[Token]
    url: Annotated[str | None, Meta(description="Of the listener. Null while `listener.port` is 0.")]
    secret: Annotated[str | None, Meta(description="Of the token just created. It is never shown again.")] = None


async def list_tokens(call: Call, _: Request, secret: str | None = None) -> TokenList:
    port = call.config.settings.listener.port
    return TokenList(call.service(Tokens).all(), f"http://127.0.0.1:{port}/mcp" if port else None, secret)


async def create_token(call: Call, request: CreateToken) -> TokenList:
    if EVERY in request.namespaces:
        raise Invalid("A token is bound to the namespaces that it names. List them, such as `--ns me,backend`.")
    if unknown := [name for name in request.stores if not call.config.settings.team(name)]:
        raise Invalid(f"There is no team store {unknown[0][:40]!r}. `lorectl store list` shows those that there are.")
    namespaces = tuple(dict.fromkeys(map(check_namespace, request.namespaces))) or (PUBLIC,)
    name = Screen().name(request.name, "name", 64)
    token = Token(name, request.access, namespaces, call.caller.now, tuple(request.stores))
    return await list_tokens(call, request, await call.service(Tokens).create(token))


async def revoke_token(call: Call, request: RevokeToken) -> TokenList:
    await call.service(Tokens).revoke(request.name)
    return await list_tokens(call, request)
