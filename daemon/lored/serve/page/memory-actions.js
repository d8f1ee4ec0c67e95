// The controls that change a memory, and the notices that say what is amiss with it.
import { acting, ask, folderFor, toast } from "./daemon.js"
import { address, button, field, h, prose } from "./dom.js"
import { RULE_FILES, isShared, told } from "./memory-words.js"

// `view` has the `stores`, the repository's `folder`, `whyNotBriefed`, and the functions `edit` and `redraw`.
export function controlsFor(memory, view) {
  const store = view.stores.find(({ name }) => name === memory.store)
  const send = async (action, fields) =>
    view.redraw(told(await ask("revise", { id: memory.id, action, cwd: await folderFor(memory), ...fields })))
  const revise = (label, action, { key, name = key ?? action } = {}) =>
    button(
      label,
      acting(() => send(action)),
      { name, "aria-keyshortcuts": key, title: key && `Key: ${key}` },
    )
  const copy = acting(async () => {
    const { url } = await ask("link", { id: memory.id, cwd: view.cwd })
    await navigator.clipboard.writeText(url)
    toast("Copied.")
  })
  const review = () => h("a.button", { href: address("/inbox", { memory: memory.id }) }, "Review")
  const isLive = memory.status === "active"
  const mayEdit = !(store?.read_only || memory.details.read_only) && memory.status !== "rejected"
  const mayMove = !(store?.read_only || memory.details.read_only) && memory.store !== RULE_FILES
  // Approving would also accept a proposed change, which only the inbox shows.
  const isUnreviewed = memory.details.automatic && !undecidedWords(memory)
  const status = { name: "status" }
  const actions = h(
    "div.row.actions",
    mayEdit && button("Edit", view.edit, { "aria-keyshortcuts": "e", title: "Key: e" }),
    mayMove &&
      isLive &&
      (memory.details.pinned ? revise("Unpin", "unpin", { key: "p" }) : revise("Pin", "pin", { key: "p" })),
    memory.status === "waiting"
      ? review()
      : mayMove && (isLive ? revise("Archive", "archive", status) : revise("Restore", "restore", status)),
    mayMove && isLive && isUnreviewed && revise("Approve", "approve"),
    isLive && memory.store !== RULE_FILES && promoter(memory, view),
    isLive && revise("Helpful", "helpful"),
    isLive && wrongMenu(send),
    button("Copy link", copy),
  )
  const warning = (text, control) => text && h("div.notice.warn.row", h("span", prose(text)), control)
  const doubts = [
    memory.stale.length > 0 && `Possibly out of date: ${memory.stale.join("; ")}.`,
    memory.outcomes.failing && failingWords(memory),
  ]
  const notices = [
    warning(undecidedWords(memory), review()),
    isLive && warning(doubts.filter(Boolean).join(" "), revise("It still holds", "confirm")),
    warning(view.whyNotBriefed),
  ]
  const reach = reachWords(memory, store)
  return { notices, actions: [reach && h("p.quiet.reach", prose(reach)), actions] }
}

function undecidedWords({ status, proposals, conflicts, differs_from }) {
  if (status === "waiting") return null
  if (proposals.length) return "A change to it is proposed."
  if (differs_from) return "The team has another version of it. Your agents are told this one."
  return conflicts.length > 0 && "It was changed in two places at once."
}

function failingWords({ kind, details, outcomes }) {
  const isVouchedFor = details.pinned || details.guard || details.before || (kind === "rule" && !details.automatic)
  const verdict = outcomes.wrong ? "It was marked wrong" : "It keeps failing"
  const effect = isVouchedFor
    ? "Agents are still told it, until it is changed or archived."
    : "Your agents are no longer told it unless they search."
  return `${verdict}${outcomes.note ? `: “${outcomes.note}”` : ""}. ${effect}`
}

// Says whom a change would reach, or why none can be made here.
function reachWords(memory, store) {
  if (store?.read_only) return `It is in the team store ${store.name}, which you can only read.`
  if (memory.details.read_only) return "It is a read-only pin. Only `lorectl` changes it, when it is given a reason."
  if (memory.store === RULE_FILES)
    return "This rule follows its file. Here you can only edit when it is sent or enforced."
  if (!isShared(memory)) return null
  const condition = store?.review ? ", once a member approves" : ""
  const changes = `Edit, Pin and Archive change it for the whole team${condition}.`
  return `It is shared in the team store ${memory.store}. ${changes} Helpful and Wrong count only for you.`
}

function menu(label, ...content) {
  const close = ({ key, currentTarget: details }) => {
    if (key !== "Escape") return
    details.open = false
    details.firstChild.focus()
  }
  // Menus that share a name close each other.
  return h("details.menu", { name: "menu", onkeydown: close }, h("summary.button", label), h("div", content))
}

function wrongMenu(send) {
  const reason = h("input", { name: "reason", placeholder: "Optional" })
  const onsubmit = acting(() => send("wrong", { reason: reason.value.trim() || null }))
  return menu("Wrong", h("form.reason", { onsubmit }, field("What is wrong?", reason), h("button", "Mark as wrong")))
}

// Sharing cannot be undone, so it takes two clicks.
function promoter(memory, { stores, folder, redraw }) {
  const teams = stores.filter((store) => !["personal", memory.store].includes(store.name) && !store.read_only)
  const targets = [
    ...teams.map(({ name }) => [`the team store ${name}`, { to: name }]),
    ...(folder ? [["the repository's files", { to: "repo", cwd: folder }]] : []),
  ]
  if (isShared(memory) && !targets.length) return null
  const promote = (fields) =>
    acting(async () => {
      const reply = await ask("promote", { ids: [memory.id], cwd: await folderFor(memory), ...fields })
      const [receipt] = reply.memories
      const refusals = Object.values(reply.failed ?? {})
      // The outcome is that of the write to the other store, where a promoted memory is created or revised.
      const outcome = ["created", "revised"].includes(receipt?.outcome) ? "promoted" : receipt?.outcome
      if (receipt) told({ ...receipt, outcome }, ...reply.notices, ...refusals)
      else toast(["Nothing was promoted.", ...refusals, ...reply.notices].join(" "), { failed: true })
      await redraw(receipt)
    })
  const choices = targets.map(([label, fields]) => button(`To ${label}`, promote(fields)))
  const advice = h("p.quiet", prose("Add a team store first, with `lorectl store add`."))
  return menu("Promote", choices.length ? choices : advice)
}
