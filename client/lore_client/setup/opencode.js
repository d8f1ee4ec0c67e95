// Lore's plugin for opencode. `lorectl init` writes this file, and `lorectl uninstall` removes it.
// It runs inside opencode, where an exception fails the user's prompt and nothing times out.
// So every handler catches everything, and every question to Lore has a deadline.
import { execFile } from "node:child_process"
import { request } from "node:http"

const HOOK = "__HOOK__"
const EVENTS = "__EVENTS__"
// Where the daemon listens, if the event of every tool call may go there directly; and what it is told of the caller.
const SOCKET = "__SOCKET__"
const VARIABLES = "__VARIABLES__"
const DIRECT_MS = 280
// The hook keeps shorter deadlines itself. These cover a process that never gets as far.
const DEADLINE_MS = { SessionStart: 2500, other: 1000 }
const KEPT = 200
// A user's copy of this file and a project's both add to a result. Each has to report it as the tool gave it.
const GIVEN = Symbol.for("lore.given")
const FILE_TOOL = /^(read|edit|multiedit|write|patch|apply_patch|bash)$/
const ACTING_TOOL = /^(edit|multiedit|write|patch|apply_patch|bash)$/
const ON_EVERY_CALL = ["PreToolUse", "PostToolUse"]
const OUR_TOOL = /^lore_(context|recall|read|remember|revise|graph|relate|status)$/

// The one exception that a handler lets out. opencode then skips the call, and gives the model the message.
class Refusal extends Error {}

export const Lore = async ({ client, directory }) => {
  const briefed = new Set()
  // opencode does not wait for an event's handler. The next prompt has to, until Lore has heard of a compaction.
  const compactions = new Map()
  const parents = new Map()
  const errors = new Map()
  // The agent and model of each turn that is under way and has not been broken off.
  const turns = new Map()

  const origin = (id) => (parents.has(id) ? { session_id: parents.get(id), agent_id: id } : { session_id: id })

  const notify = async (message) => {
    try {
      await client.tui.showToast({ body: { message, variant: "warning" } })
    } catch {}
  }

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
  const directly = (payload) =>
    new Promise((resolve, reject) => {
      const variables = VARIABLES.filter((name) => name in process.env).map((name) => [name, process.env[name]])
      const headers = {
        "Lore-Caller": String(new URLSearchParams([["cwd", directory], ...variables])),
        "Lore-Deadline": String((Date.now() + DIRECT_MS) / 1000),
      }
      const call = request({ socketPath: SOCKET, path: "/v1/hook/opencode", method: "POST", headers }, (response) => {
        const chunks = []
        response.on("data", (chunk) => chunks.push(chunk)).on("error", () => resolve(""))
        response.on("end", () => resolve(String(Buffer.concat(chunks))))
      })
      setTimeout(() => (resolve(""), call.destroy()), DIRECT_MS).unref?.()
      call.on("error", reject).end(payload)
    })

  const ask = async (name, id, fields = {}) => {
    try {
      if (!EVENTS.includes(name)) return ""
      const payload = JSON.stringify({ hook_event_name: name, cwd: directory, ...origin(id), ...fields })
      const slowly = () => byCommand(name, payload)
      const isDirect = SOCKET && ON_EVERY_CALL.includes(name)
      const answer = JSON.parse(await (isDirect ? directly(payload).catch(slowly) : slowly()))
      if (typeof answer.systemMessage === "string") notify(answer.systemMessage)
      const output = answer.hookSpecificOutput
      const text = name === "PreToolUse" ? output.permissionDecisionReason : (answer.reason ?? output.additionalContext)
      return typeof text === "string" ? text : ""
    } catch {
      return ""
    }
  }

  // No handler fires on resuming, so each process asks once. Lore leaves out what the session has been told.
  const briefing = async (id) => {
    if (briefed.has(id)) return ""
    briefed.add(id)
    await compactions.get(id)
    compactions.delete(id)
    return ask(parents.has(id) ? "SubagentStart" : "SessionStart", id)
  }

  const failure = (id, tool, input, error) =>
    ask("PostToolUseFailure", id, { tool_name: tool, tool_input: { command: input?.command }, error })

  const report = (name, id, tool, { filePath, command, patchText, workdir }, tool_response) =>
    ask(name, id, { tool_name: tool, tool_input: { filePath, command, patchText, workdir }, tool_response })

  const handlers = {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const { agent, model } = message
      turns.set(sessionID, { agent, model, variant: message.variant ?? model?.variant })
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n")
      const texts = [await briefing(sessionID), prompt && (await ask("UserPromptSubmit", sessionID, { prompt }))]
      const text = texts.filter(Boolean).join("\n")
      // A part without these three ids fails the prompt.
      const lastPartId = parts.at(-1)?.id
      if (text && lastPartId && message.id)
        parts.push({ id: `${lastPartId}l`, sessionID, messageID: message.id, type: "text", synthetic: true, text })
    },

    "tool.execute.before": async ({ tool, sessionID }, output) => {
      if (OUR_TOOL.test(tool)) output.args._origin = origin(sessionID)
      const reason = ACTING_TOOL.test(tool) && (await report("PreToolUse", sessionID, tool, output.args))
      if (reason) throw new Refusal(reason)
    },

    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (typeof output.output !== "string") return
      const given = (output[GIVEN] ??= output.output)
      const texts = [await briefing(sessionID)]
      if (output.metadata?.exit) texts.push(await failure(sessionID, tool, args, given))
      // Behind a pipe, only its output tells that a command has failed.
      const printed = tool === "bash" ? given : undefined
      if (FILE_TOOL.test(tool) && !output.metadata?.exit)
        texts.push(await report("PostToolUse", sessionID, tool, args, printed))
      for (const text of texts) if (text) output.output += `\n\n${text}`
    },

    // A tool that throws gets no "after". Its error is met here, on its way to the model.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const message of messages) {
        for (const part of message.parts) {
          if (part.type !== "tool") continue
          // The model did not write this argument, and should not learn to.
          if (OUR_TOOL.test(part.tool)) delete part.state?.input?._origin
          if (part.state?.status !== "error") continue
          const given = (part.state[GIVEN] ??= part.state.error)
          if (message === messages.at(-1) && !errors.has(part.id) && !part.state.metadata?.interrupted) {
            errors.set(part.id, await failure(part.sessionID, part.tool, part.state.input, given))
            if (errors.size > KEPT) errors.delete(errors.keys().next().value)
          }
          const text = errors.get(part.id)
          if (text && !part.state.error.includes(text)) part.state.error += `\n\n${text}`
        }
      }
    },

    // opencode has no event for a session's end. Its sessions end when it exits.
    dispose: () => Promise.all([...briefed].filter((id) => !parents.has(id)).map((id) => ask("SessionEnd", id))),

    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID
      if (type === "session.created" && properties.info?.parentID) {
        parents.set(properties.info.id, origin(properties.info.parentID).session_id)
      } else if (type === "session.compacted") {
        compactions.set(id, ask("SessionStart", id, { source: "compact" }))
        briefed.delete(id)
      } else if (type === "session.error" || (type === "message.updated" && properties.info.error)) {
        turns.delete(id ?? properties.info?.sessionID)
      } else if (type === "session.idle") {
        const turn = turns.get(id)
        turns.delete(id)
        const text = turn && !parents.has(id) && (await ask("Stop", id))
        // Unless they are named, opencode falls back to its default agent, which would end plan mode.
        const parts = [{ type: "text", synthetic: true, text }]
        if (text) await client.session.prompt({ path: { id }, body: { ...turn, parts } })
      }
    },
  }

  const guarded = (handler) => async (input, output) => {
    try {
      await handler(input, output)
    } catch (error) {
      if (error instanceof Refusal) throw error
    }
  }
  return Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, guarded(handler)]))
}
