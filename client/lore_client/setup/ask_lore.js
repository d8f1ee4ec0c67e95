// The part that talks to Lore. It is the same in the script of every host.
// A host waits for its scripts without a time limit, so every question to Lore has a deadline, and none throws.
import { execFile } from "node:child_process"
import { request } from "node:http"

const HOST = "__HOST__"
const HOOK = "__HOOK__"
const EVENTS = "__EVENTS__"
// Where the daemon listens, if the frequent events may go there directly; and what it is told of the caller.
const SOCKET = "__SOCKET__"
const VARIABLES = "__VARIABLES__"
const DIRECT_MS = 280
// The hook keeps shorter deadlines itself. These cover a process that never gets as far.
const DEADLINE_MS = { SessionStart: 2500, other: 1000 }
const FREQUENT = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"]

const byCommand = (name, payload) =>
  new Promise((resolve) => {
    const timeout = DEADLINE_MS[name] ?? DEADLINE_MS.other
    const timer = setTimeout(resolve, timeout, "")
    const hook = execFile(HOOK[0], HOOK.slice(1), { timeout, killSignal: "SIGKILL", windowsHide: true }, (_, out) => {
      clearTimeout(timer)
      resolve(out)
    })
    hook.stdin.on("error", () => {})
    hook.stdin.end(payload)
  })

// It fails only if the daemon is down, which the command then starts.
const directly = (cwd, payload) =>
  new Promise((resolve, reject) => {
    const variables = VARIABLES.filter((name) => name in process.env).map((name) => [name, process.env[name]])
    const headers = {
      "Lore-Caller": String(new URLSearchParams([["cwd", cwd], ...variables])),
      "Lore-Deadline": String((Date.now() + DIRECT_MS) / 1000),
    }
    const call = request({ socketPath: SOCKET, path: `/v1/hook/${HOST}`, method: "POST", headers }, (response) => {
      const chunks = []
      response.on("data", (chunk) => chunks.push(chunk)).on("error", () => resolve(""))
      response.on("end", () => resolve(String(Buffer.concat(chunks))))
    })
    setTimeout(() => (resolve(""), call.destroy()), DIRECT_MS).unref?.()
    call.on("error", reject).end(payload)
  })

// Reports an event, and returns the text for the model, or "". Before a call, that is the reason to stop it.
// `fields` are those of a Claude Code hook's payload. `notify` shows a line to the user.
const askLore = async (name, fields, notify) => {
  try {
    if (!EVENTS.includes(name)) return ""
    const payload = JSON.stringify({ hook_event_name: name, ...fields })
    const slowly = () => byCommand(name, payload)
    const isDirect = SOCKET && FREQUENT.includes(name)
    const answer = JSON.parse(await (isDirect ? directly(fields.cwd, payload).catch(slowly) : slowly()))
    if (typeof answer.systemMessage === "string") notify(answer.systemMessage)
    const output = answer.hookSpecificOutput
    const text = name === "PreToolUse" ? output.permissionDecisionReason : (answer.reason ?? output.additionalContext)
    return typeof text === "string" ? text : ""
  } catch {
    return ""
  }
}
