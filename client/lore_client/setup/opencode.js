// Lore's plugin for opencode. `lorectl init` writes this file, and `lorectl uninstall` removes it.
// It runs inside opencode, where an exception fails the user's prompt. So every handler catches everything.

// __ASK_LORE__

const KEPT = 200
// A user's copy of this file and a project's both add to a result. Each has to report it as the tool gave it.
const GIVEN = Symbol.for("lore.given")
const FILE_TOOL = /^(read|edit|multiedit|write|patch|apply_patch|bash)$/
const ACTING_TOOL = /^(edit|multiedit|write|patch|apply_patch|bash)$/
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

  const ask = (name, id, fields = {}) => askLore(name, { cwd: directory, ...origin(id), ...fields }, notify)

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
