"""The steps that a person has to look at before an agent is told of them. It goes by lists, so it is a guard rail."""

import re
from collections.abc import Iterable

# Removing only what a tool makes again.
_DISPOSABLE = re.compile(
    r"(?:^|/)(?:node_modules|\.?venv|__pycache__|target|dist|build|\.next|\.\w*cache|package-lock\.json"
    r"|[\w.*-]*\.(?:egg-info|pyc|o|d|lock|pid|tsbuildinfo))(?:/|$)"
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
    r"(?i)^(?:sudo )?(?:rm|rmdir|p?kill|killall|shred|truncate|drop\w+)\b|\bxargs (?:rm|kill)| -delete\b"
    r"|\b(?:truncate|delete from|flush\w*|(?:db|migrate)[: ](?:drop|reset|fresh))\b"
    r"|^docker.*(?: down .*(?:-v|--volumes)|\b(?:rm|prune)\b)"
    r"|^git (?:stash (?:drop|clear)|reset|restore|checkout (?:.* )?(?:\.|-f|--)(?: |$)|branch -d)"
)
_CHANGES_A_LIVE_SERVICE = re.compile(
    r"(?i)(?:^|[ /])(?:aws|az|cdk|doctl|firebase|fly|flyctl|gcloud|gsutil|helm|heroku|kubectl|netlify|pulumi|railway"
    r"|serverless|supabase|terraform|tofu|vercel|wrangler) "
    r"(?!(?:\S+ )?(?:init|login|configure|use-context|validate|types|start)\b)"
    r"|\bgh (?:\S+ (?:close|create|delete|edit|merge|run|set)|api .*-[XfF])\b|\b(?:git|docker|db) push\b"
    r"|[ :/](?:deploy|publish|release|rollout|rollback|invalidate)\b|(?:create|delete|put|update)-[a-z]+"
    r"|\b(?:live|prod|production|staging)\b|--remote\b|\b(?:s3|gs)://|-X ?(?:POST|PUT|PATCH|DELETE)"
)
_INSTALLS = re.compile(r"\b(?:install|add|i|get|npx|uvx) +(?:-\S+ +)*(?![-.])(\S+)")


def commands_in(steps: Iterable[str]) -> list[str]:
    """What a fix's steps quote in backticks."""
    return [command for step in steps for command in re.findall(r"`([^`]+)`", step)]


def risk_in(commands: Iterable[str], advice: str = "") -> str | None:
    """Say why one of these commands has to wait for review, if one has. `advice` is what the error said to do."""
    for whole in commands:
        command = re.sub(r"^(?:\w+=\S* )+", "", whole)
        destroys = _DESTROYS.search(command) and not _only_disposes(command)
        if destroys or _FETCHES_OR_WEAKENS.search(whole) or _FETCHES_OR_WEAKENS.search(command):
            return "A step fetches something, destroys something or weakens a safeguard."
        if _CHANGES_A_LIVE_SERVICE.search(command):
            return "A step may change a live service."
        if (package := _INSTALLS.search(command)) and re.search(
            rf"(?:install|add|get|npx|uvx)\b.* {re.escape(package[1])}", advice
        ):
            return "A step installs what a tool's output said to install."
    return None


def risk_of_adding(added: str, name: str, advice: str) -> str | None:
    """Judge the wrapper, variables or flags that a fix adds to the command called `name`."""
    if not added:
        return None
    # The agent was about to run the command anyway. But a new flag may lift what held a dangerous one back.
    is_dangerous = _DESTROYS.search(name) or _CHANGES_A_LIVE_SERVICE.search(f"{name} ")
    if added.startswith("-") and (is_dangerous or not risk_in([name])):
        return risk_in([added, f"{name} {added}"], advice)
    return risk_in([f"{added} "], advice)


def _only_disposes(command: str) -> bool:
    program, *arguments = command.split()
    paths = [word for word in arguments if not word.startswith("-")]
    is_inside = not any(path.startswith(("/", "~", "$")) or ".." in path for path in paths)
    return program == "rm" and bool(paths) and is_inside and all(map(_DISPOSABLE.search, paths))
