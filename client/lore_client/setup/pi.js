// Lore's extension for pi. `lorectl init` writes this file, and `lorectl uninstall` removes it.
// pi loads it anew for each session. An exception before a tool call would stop the call, so handlers catch everything.

// __ASK_LORE__

const ACTING_TOOL = /^(edit|write|bash|powershell)$/
const SHELL_TOOL = /^(bash|powershell)$/
const OUR_TOOL = /^mcp__lore__/
// The types of the messages that Lore adds. pi stores them apart from the user's, and does not display them.
const RECALL = "lore-recall"
const REQUEST = "lore-request"

export default function (pi) {
  let isBriefed = false
  // The prompts that other extensions have sent in the user's name, and that pi has not stored yet.
  const madePrompts = new Set()
  // What the user has typed and pi has not stored yet, in the order in which pi will deliver it.
  const typedLines = []
  // Lore's answers to the calls that a codemode script makes. The model sees only the result of the whole script.
  const heldTexts = []

  const ask = (name, { cwd, sessionManager, ui }, fields = {}) => {
    const session = { session_id: sessionManager.getSessionId(), transcript_path: sessionManager.getSessionFile() }
    return askLore(name, { cwd, ...session, ...fields }, (line) => ui.notify(line, "warning"))
  }

  const report = (name, context, { toolName, toolCallId, input: { path, command } }, fields = {}) =>
    ask(name, context, { tool_name: toolName, tool_use_id: toolCallId, tool_input: { path, command }, ...fields })

  // Lore leaves out what the session has been told.
  const briefing = async (context) => {
    if (isBriefed) return ""
    isBriefed = true
    // pi's own reason is "startup" even with `--continue` or `--fork`, so the session's entries have to tell.
    const hasPast = context.sessionManager.getEntries().some((entry) => entry.message?.role === "user")
    return ask("SessionStart", context, { source: hasPast ? "resume" : "startup" })
  }

  const hidden = (customType, content) => ({ customType, content, display: false })
  const joined = (texts) => texts.filter(Boolean).join("\n")
  const firstText = (content) => content.find((part) => part.type === "text")?.text ?? ""
  // After a prompt, pi may add notes about its images.
  const isAsTyped = (prompt, line) => prompt === line.text || prompt.startsWith(`${line.text}\n\n`)
  // The line that led to a prompt. pi replaces a command, such as `/review`, with the text of its template or skill.
  const lineBehind = (prompt) =>
    typedLines.find((line) => isAsTyped(prompt, line)) ?? typedLines.find((line) => line.text.startsWith("/"))
  // The command that a prompt was made from, if it is a template's text. Lore knows a skill's text by its markup.
  const commandBehind = (prompt) => {
    const line = lineBehind(prompt)
    return line && !isAsTyped(prompt, line) && !line.text.startsWith("/skill:") ? line.text : undefined
  }

  const handlers = {
    input: async ({ text, source, streamingBehavior }, context) => {
      if (source === "extension") {
        madePrompts.add(text)
        return
      }
      // If nothing is queued, any earlier line was taken back, or handled by an extension.
      if (!context.hasPendingMessages()) typedLines.length = 0
      typedLines.push({ text, isFollowUp: streamingBehavior === "followUp" })
      typedLines.sort((one, other) => one.isFollowUp - other.isFollowUp)
      if (streamingBehavior) {
        // A prompt that is typed while the agent works joins the present run, and so has no `before_agent_start`.
        const recalled = await ask("UserPromptSubmit", context, { prompt: text })
        if (recalled) pi.sendMessage(hidden(RECALL, recalled), { triggerTurn: false })
      }
    },

    before_agent_start: async ({ prompt }, context) => {
      const texts = [await briefing(context)]
      if (prompt && !madePrompts.has(prompt))
        texts.push(await ask("UserPromptSubmit", context, { prompt: commandBehind(prompt) ?? prompt }))
      const text = joined(texts)
      if (text) return { message: hidden(RECALL, text) }
    },

    // Nothing else in a transcript would tell an extension's prompt, or a template's text, from the user's words.
    message_end: ({ message }) => {
      if (message.role !== "user") return
      const prompt = firstText(message.content)
      if (madePrompts.delete(prompt)) return { message: { ...message, loreSource: "extension" } }
      const line = lineBehind(prompt)
      const loreCommand = commandBehind(prompt)
      if (line) typedLines.splice(typedLines.indexOf(line), 1)
      if (loreCommand) return { message: { ...message, loreCommand } }
    },

    tool_call: async (call, context) => {
      if (OUR_TOOL.test(call.toolName)) call.input._origin = { session_id: context.sessionManager.getSessionId() }
      const reason = ACTING_TOOL.test(call.toolName) && (await report("PreToolUse", context, call))
      if (reason) return { block: true, reason }
    },

    tool_result: async (result, context) => {
      const { toolName, content, structuredContent } = result
      // Later parts come from extensions, such as a project's copy of this one.
      const output = firstText(content)
      const texts = [await briefing(context)]
      if (result.isError) {
        const failure = { error: output, is_interrupt: context.signal?.aborted }
        texts.push(await report("PostToolUseFailure", context, result, failure))
      } else if (toolName === "read" || ACTING_TOOL.test(toolName)) {
        // Behind a pipe, only its output tells that a command has failed.
        const printed = SHELL_TOOL.test(toolName) ? output : undefined
        texts.push(await report("PostToolUse", context, result, { tool_response: printed }))
      }
      heldTexts.push(...texts)
      if (result.parentToolCallId) return
      const text = joined(heldTexts.splice(0))
      // pi drops the structured content unless it is returned too.
      if (text) return { content: [...content, { type: "text", text }], structuredContent }
    },

    agent_before_settle: async ({ outcome, entries }, context) => {
      if (outcome !== "completed") return
      const startsTurn = (entry) => entry.customType === REQUEST || entry.message?.role === "user"
      const wasAsked = context.sessionManager.getBranch().findLast(startsTurn)?.customType === REQUEST
      const text = await ask("Stop", context, { stop_hook_active: wasAsked })
      if (text) return { entries: [...entries, { type: "custom_message", ...hidden(REQUEST, text) }], continue: true }
    },

    session_compact: async (_, context) => {
      await ask("SessionStart", context, { source: "compact" })
      isBriefed = false
    },

    // With `/tree` the user moves to another branch of the session. What Lore said on the old one is lost to the model.
    session_tree: async ({ oldLeafId }, context) => {
      const kept = new Set(context.sessionManager.getBranch().map((entry) => entry.id))
      const left = context.sessionManager.getBranch(oldLeafId).filter((entry) => !kept.has(entry.id))
      if (!JSON.stringify(left).includes("<lore-")) return
      await ask("SessionStart", context, { source: "resume", left_branch: true })
      isBriefed = false
    },

    session_shutdown: async ({ reason }, context) => {
      if (reason !== "reload") await ask("SessionEnd", context)
    },
  }

  for (const [name, handler] of Object.entries(handlers)) {
    pi.on(name, async (event, context) => {
      try {
        return await handler(event, context)
      } catch {}
    })
  }
}
