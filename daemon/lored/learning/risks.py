"""The steps that a person has to look at before an agent is told of them. It goes by lists, so it is a guard rail."""

import re
from collections.abc import Iterable

# Removing only what a tool makes again.
_DISPOSING = re.compile(
    r"rm(?: -\w+)*(?: (?:(?!\.\.)[\w.*-]+/)*(?:node_modules|\.?venv|__pycache__|target|dist|build|\.next|\.\w*cache|"
    r"[\w.*-]*\.(?:egg-info|pyc|o|d|lock|pid|tsbuildinfo)|package-lock\.json)(?:/(?!\S*\.\.)\S*)?)+$"
)
_FETCHES_OR_WEAKENS = re.compile(
    r"(?i)\b(?:curl|wget|iwr|irm|invoke-\w+|eval|base64|nc|ncat|ssh|scp|rsync|mkfs|dd)\b|\|\s*(?:sudo )?(?:ba|z)?sh\b"
    r"|(?<![\w+])(?:git\+)?(?:https?|ftp)://(?!localhost|127\.0\.0\.1)|\brm +-\w+ +(?:/|~|\$|\.\.|\*|\.git\b(?!/))"
    r"|\b(?:sudo(?! (?:-\S+ |postgres )*(?:apt|dnf|yum|service|systemctl|pg_ctl|psql|create))\b|777\b"
    r"|drop (?:data|table))|--(?:no-verify|force|insecure|hard|admin|dangerously|break-system|trusted-host|no-gpg)"
    r"|^git (?:clean|(?:push|add)\b.* -f\b|commit\b.* -\w?n\w?\b|add (?:-A|--all|\.)(?: |$))"
    r"|(?:verify|strict.ssl|reject.unauthorized|gpgsign)[ =]+(?:false|0)|no.verify=|hookspath|\bhusky=0|\bskip\w*="
    r"|\.ssh/|\.aws/|\.(?:bash|zsh)rc|\bLD_PRELOAD="
)
_DESTROYS = re.compile(
    r"(?i)^(?:sudo )?(?:rm|rmdir|p?kill|killall|shred|truncate|drop\w+)\b"
    r"|\b(?:truncate|delete from|flush\w*|db:(?:drop|reset))\b|^docker.*(?: down .*(?:-v|--volumes)|\b(?:rm|prune)\b)"
    r"|^git (?:stash (?:drop|clear)|reset|restore|checkout (?:.* )?(?:\.|-f|--)(?: |$)|branch -d)"
)
_CHANGES_A_LIVE_SERVICE = re.compile(
    r"(?i)^(?:aws|az|cdk|doctl|firebase|fly|flyctl|gcloud|gsutil|helm|heroku|kubectl|netlify|pulumi|railway|serverless"
    r"|terraform|tofu|vercel|wrangler) (?!(?:\S+ )?(?:init|login|configure|use-context|validate|types)\b)"
    r"|^gh (?:\S+ (?:close|create|delete|edit|merge|run|set)|api .*-[XfF])\b|^(?:git|docker) push\b"
    r"|[ :](?:deploy|publish|release|rollout|rollback|invalidate)\b|(?:create|delete|put|update)-[a-z]+"
    r"|\b(?:prod|production|staging)\b|-X ?(?:POST|PUT|PATCH|DELETE)"
)
_INSTALLS = re.compile(r"\b(?:install|add|i|get|npx|uvx) +(?:-\S+ +)*(?![-.])(\S+)")


def commands_in(steps: Iterable[str]) -> list[str]:
    """What a fix's steps quote in backticks."""
    return [command for step in steps for command in re.findall(r"`([^`]+)`", step)]


def risk_in(commands: Iterable[str], advice: str = "") -> str | None:
    """Say why one of these commands has to wait for review, if one has. `advice` is what the error said to do."""
    for whole in commands:
        command = re.sub(r"^(?:\w+=\S* )+", "", whole)
        destroys = _DESTROYS.search(command) and not _DISPOSING.match(command)
        if destroys or _FETCHES_OR_WEAKENS.search(whole) or _FETCHES_OR_WEAKENS.search(command):
            return "A step fetches something, destroys something or weakens a safeguard."
        if _CHANGES_A_LIVE_SERVICE.search(command):
            return "A step may change a live service."
        if (package := _INSTALLS.search(command)) and re.search(
            rf"(?:install|add|get|npx|uvx)\b.* {re.escape(package[1])}", advice
        ):
            return "A step installs what a tool's output said to install."
    return None
