// The inbox: items that wait for the user to approve or reject them, by mouse or by keyboard.
//
// A decided item leaves the screen at once, and its verdict joins a queue of calls. So no key has to wait for the
// daemon. A reply only ever redraws the list: the item that is open changes only when the user does something.
import { ask, drafts, toast } from "./daemon.js"
import { address, button, chip, counted, empty, field, h, number, prose, put, select, when } from "./dom.js"
import { editorFor, excerptOf, itemCard, placeName } from "./inbox-item.js"
import { isOnScreen, keyHandler } from "./inbox-keys.js"

const LIMIT = 500
// An item that opens without the user's doing cannot be decided for this long, as a key may be on its way already.
const UNEXPECTED_MS = 500
const FINDINGS = ["duplicate", "finding"]

// A draft's key uses the memory's id and not the item's, because the item's id changes whenever the memory does.
const draftOf = (item) => `inbox ${item.kind} ${item.memory}`
const hasDraft = (item) => drafts.has(draftOf(item))
const draftNames = () => [...drafts.keys()].filter((name) => name.startsWith("inbox "))
const isAboutFinding = (draftName) => FINDINGS.includes(draftName.split(" ")[1])

// The calls that have yet to finish. They outlive the view, and the browser asks before closing a tab that has some.
let queue = Promise.resolve()
let queued = 0
addEventListener("beforeunload", (event) => queued && event.preventDefault())

export async function inbox(query, onKey, signal) {
  const filters = { scope: query.scope ?? "", kind: query.kind ?? "" }
  let withFindings = Boolean(query.findings) || FINDINGS.includes(filters.kind) || draftNames().some(isAboutFinding)
  const [toolbar, status, problems, list, pane] = ["filters", "last", "problems", "waiting", "pane"].map((name) =>
    h(`div.${name}`),
  )
  const view = h("div.inbox", toolbar, status, problems, h("div.split.listed", list, pane))
  let reply
  let items = []
  let open = null
  // The time from which a key may decide the open item.
  let decidableFrom = 0
  // True while the user waits for another list, after an undo or a change of filter.
  let isReplacing = false
  // The id of the decision that Undo takes back. It is null after a verdict that failed, until the list is read again.
  let lastDecision = null
  const checked = new Set()
  // The ids of the items whose verdicts are in the queue.
  const leaving = new Set()

  function enqueue(work) {
    queued++
    view.dataset.working = ""
    queue = queue.then(async () => {
      await work().catch((error) => toast(error.message, { failed: true }))
      if (--queued === 0) delete view.dataset.working
    })
  }

  async function load({ rescan = false } = {}) {
    const parts = ["memories", "facts", ...(withFindings ? ["findings"] : [])]
    const { scope, kind } = filters
    reply = await ask("review", { parts, rescan, scope: scope || null, kind: kind || null, limit: LIMIT })
    lastDecision = reply.last_decision?.id
    // Items keep their places, so that the next one is the one that the list has shown as next.
    const places = new Map(items.map((item, index) => [item.id, index]))
    const fresh = reply.items.filter((item) => !leaving.has(item.id))
    const isReordered = isReplacing || !places.size
    items = isReordered ? fresh : fresh.sort((a, b) => (places.get(a.id) ?? LIMIT) - (places.get(b.id) ?? LIMIT))
    for (const id of checked) if (!items.some((item) => item.id === id)) checked.delete(id)
    if (!(scope || kind || reply.cut || reply.more_stale || leaving.size)) dropDraftsOfGoneItems()
    drawToolbar()
  }

  function dropDraftsOfGoneItems() {
    const needed = new Set([...items, open].filter(Boolean).map(draftOf))
    for (const name of draftNames())
      if (!needed.has(name) && (withFindings || !isAboutFinding(name))) drafts.delete(name)
  }

  // Reads the inbox again after the last call in the queue. The open item stays open, even if it is no longer listed.
  async function refresh() {
    if (queued > 1 || signal.aborted) return
    await load()
    if (open) return drawList()
    show(items[0])
    decidableFrom += UNEXPECTED_MS
  }

  // Replaces the list at the user's request. `work` may return the ids of the items that should open.
  function replaceList(work, options) {
    isReplacing = true
    view.setAttribute("aria-busy", "true")
    enqueue(async () => {
      try {
        const wanted = (await work()) ?? [open?.id]
        await load(options)
        if (!signal.aborted) show(items.find((item) => wanted.includes(item.id)) ?? items[0])
      } finally {
        if (queued === 1) {
          isReplacing = false
          view.removeAttribute("aria-busy")
        }
      }
    })
  }

  function applyFilters(options) {
    history.replaceState(null, "", address("/inbox", { ...filters, findings: withFindings && "1" }))
    replaceList(async () => null, options)
  }

  function show(item) {
    open = item ?? null
    decidableFrom = performance.now()
    drawList()
    drawPane()
    if (!open) return
    pane.firstChild.focus({ preventScroll: true })
    bringIntoView()
  }

  // Scrolls to the open item if its text is out of sight, and returns whether it was.
  function bringIntoView() {
    const isHidden = !isOnScreen(pane.querySelector(".lead, .sides"))
    if (isHidden) pane.firstChild.scrollIntoView({ block: "start" })
    return isHidden
  }

  function move(step) {
    const index = items.findIndex((item) => item.id === open?.id)
    if (items.length) show(items[Math.max(Math.min(index + step, items.length - 1), 0)])
  }

  function decide(chosen, verdict, text) {
    const ids = chosen.map((item) => item.id)
    const index = items.findIndex((item) => item.id === open.id)
    const next = [...items.slice(Math.max(index, 0)), ...items.slice(0, Math.max(index, 0)).reverse()]
    for (const id of ids) (leaving.add(id), checked.delete(id))
    items = items.filter((item) => !leaving.has(item.id))
    show(next.find((item) => !leaving.has(item.id)))
    enqueue(async () => {
      const [id, ...also] = ids
      const allFailed = (error) => ({ failed: Object.fromEntries(ids.map((each) => [each, explain(error)])) })
      const result = await ask("decide", { id, also, verdict, text }).catch(allFailed)
      for (const item of chosen) {
        leaving.delete(item.id)
        if (item.id in result.failed) report(`Nothing was done to “${excerptOf(item)}”. ${result.failed[item.id]}`)
        else drafts.delete(draftOf(item))
      }
      lastDecision = result.decision
      if (result.verdict) announce(result)
      await refresh()
    })
  }

  const explain = (error) => (error.code === "not_found" ? "It has changed, or was decided elsewhere." : error.message)

  function announce({ verdict, effect, notices, also }) {
    const done = verdict === "approve" ? "Approved" : "Rejected"
    const allNotices = new Set([...notices, ...also.flatMap((other) => other.notices)])
    toast(
      [also.length ? `${done} ${counted(also.length + 1, "item")}.` : `${done}. ${effect}`, ...allNotices].join(" "),
    )
  }

  // A failure stays until it is dismissed, since the next decision's toast would hide it.
  function report(message) {
    if (signal.aborted) return toast(message, { failed: true })
    if (!problems.firstChild)
      put(
        problems,
        h(
          "div.notice.bad",
          { role: "alert" },
          h("ul"),
          button("Dismiss", () => put(problems)),
        ),
      )
    problems.querySelector("ul").append(h("li", prose(message)))
  }

  function decideOpen(verdict, event) {
    if (!open || hasDraft(open)) return
    // The second click of a double click would hit the next item's button.
    if (isReplacing || event.detail > 1 || event.timeStamp < decidableFrom) return
    if (event.type === "keydown" && bringIntoView()) return
    decide([open], verdict)
  }

  function edit() {
    if (!open?.edit || isReplacing) return false
    if (!hasDraft(open)) drafts.set(draftOf(open), open.editable)
    drawPane()
    pane.querySelector("textarea").focus()
  }

  function undo() {
    if (!reply.last_decision && !queued) return false
    replaceList(async () => {
      // An undo may be refused, which changes what the last decision is, so the list is read again in any case.
      const undone =
        lastDecision && (await ask("undo", { decision: lastDecision }).catch((error) => report(error.message)))
      if (!undone) return null
      for (const why of Object.values(undone.failed)) report(`One item stays decided. ${why}`)
      toast(`Undone. ${undone.summary}.`)
      return undone.items
    })
  }

  function toggle(item) {
    if (!checked.delete(item.id)) checked.add(item.id)
    drawList()
  }

  function drawToolbar() {
    const focused = toolbar.contains(document.activeElement) && document.activeElement.name
    const filter = (label, name, any, counts, nameOf) => {
      const values = Object.entries({ ...(filters[name] && { [filters[name]]: 0 }), ...counts }).sort()
      const choices = values.map(([value, count]) => [value, `${nameOf(value)} (${number(count)})`])
      const control = select(name, [["", any], ...choices], filters[name])
      control.addEventListener("change", () => ((filters[name] = control.value), applyFilters()))
      return field(label, control)
    }
    const look = () => ((withFindings = true), applyFilters({ rescan: true }))
    put(
      toolbar,
      (items.length > 0 || filters.scope || filters.kind) && [
        filter("Repository", "scope", "Any", reply.scopes, placeName),
        filter("Kind", "kind", "Any", reply.kinds, (kind) => kind[0].toUpperCase() + kind.slice(1)),
      ],
      button(withFindings ? "Look again for duplicates" : "Look for duplicates and weak memories", look),
    )
    if (focused) toolbar.querySelector(`[name=${focused}]`)?.focus()
    const last = reply.last_decision
    put(
      status,
      last && [
        h("p", "Last decision, ", when(last.time), ": ", h("strong", last.summary.replace(": ", " → "))),
        button(["Undo", h("kbd", "u")], (event) => event.detail > 1 || undo()),
      ],
    )
  }

  function drawList() {
    const scrolled = list.querySelector(".rows")?.scrollTop ?? 0
    const focused = list.contains(document.activeElement) && document.activeElement.name
    if (!items.length) return put(list)
    const box = (name, label, isChecked, onchange) =>
      h("input", { type: "checkbox", name, "aria-label": label, checked: isChecked, onchange })
    const row = (item) =>
      h(
        "li",
        box(`box-${item.id}`, `Select: ${excerptOf(item)}`, checked.has(item.id), () => toggle(item)),
        button(
          [
            h("span.meta", chip(item.heading, "kind"), item.scope && h("span", placeName(item.scope))),
            h(item.memory_kind === "fix" ? "span.text" : "span.excerpt", excerptOf(item)),
          ],
          () => show(item),
          { name: `row-${item.id}`, "aria-current": item.id === open?.id && "true" },
        ),
      )
    const areAllChecked = checked.size === items.length
    const toggleAll = () => (
      areAllChecked ? checked.clear() : items.forEach((item) => checked.add(item.id)),
      drawList()
    )
    const rows = h("ul.rows", items.map(row))
    const showStale = () => ((filters.kind = "stale"), applyFilters())
    put(
      list,
      h(
        "div.list-head",
        h(
          "label",
          box("all", "Select all", areAllChecked, toggleAll),
          checked.size ? `${number(checked.size)} of ` : "",
          `${counted(items.length, "item")}${reply.cut ? " and more" : ""}`,
        ),
        checked.size
          ? h(
              "span.row",
              ["Approve", "Reject"].map((verb) => button(`${verb}…`, () => confirmMany(verb))),
            )
          : h("span.quiet.hints", h("kbd", "j"), " ", h("kbd", "k"), " move, ", h("kbd", "x"), " selects"),
      ),
      rows,
      reply.more_stale > 0 && button(`Show ${number(reply.more_stale)} more that may be out of date`, showStale),
    )
    rows.scrollTop = scrolled
    if (focused) list.querySelector(`[name="${focused}"]`)?.focus({ preventScroll: true })
    else scrollToOpenRow(rows)
  }

  // Scrolls the list alone. `scrollIntoView` would move the whole page too, and the open item out of sight.
  function scrollToOpenRow(rows) {
    const row = rows.querySelector("[aria-current]")?.getBoundingClientRect()
    const frame = rows.getBoundingClientRect()
    if (row) rows.scrollTop += Math.min(row.top - frame.top, 0) + Math.max(row.bottom - frame.bottom, 0)
  }

  function drawPane() {
    const advice = "Proposed rules, conflicts between devices, doubtful facts and reviews that are due come here."
    if (!open && (filters.scope || filters.kind)) return put(pane, empty("Nothing passes these filters"))
    if (!open) return put(pane, empty("Nothing waits for you", advice))
    const item = open
    const handlers = {
      change: (text) => drafts.set(draftOf(item), text),
      save: (text) => isReplacing || decide([item], "approve", text),
      cancel: () => (drafts.delete(draftOf(item)), show(item)),
    }
    const editor = hasDraft(item) ? editorFor(item, drafts.get(draftOf(item)), handlers) : null
    put(pane, itemCard(item, { editor, decide: decideOpen, edit }))
  }

  // Deciding many at once takes a second step, which says what the verdict does to each sort of item.
  function confirmMany(verb) {
    const verdict = verb.toLowerCase()
    const chosen = items.filter((item) => checked.has(item.id))
    if (chosen.some(hasDraft))
      return toast("One of these has an open edit. Save or cancel that first.", { failed: true })
    const groups = Map.groupBy(chosen, (item) => `${item.heading}: ${item[verdict].label}`)
    // An effect that a whole group shares is said once.
    const isAlike = (group) => group.every((item) => item[verdict].effect === group[0][verdict].effect)
    const dialog = h(
      "dialog.many-at-once",
      { onclose: () => dialog.remove() },
      h("h2", `${verb} ${counted(chosen.length, "item")}?`),
      [...groups].map(([title, group]) =>
        h(
          "details",
          h(
            "summary",
            `${title} (${number(group.length)})`,
            isAlike(group) && h("span.quiet", group[0][verdict].effect),
          ),
          h(
            "ul.reasons",
            group.map((item) => h("li", excerptOf(item), !isAlike(group) && h("span.quiet", item[verdict].effect))),
          ),
        ),
      ),
      h(
        "div.row.actions",
        button(`${verb} ${number(chosen.length)}`, () => (dialog.close(), decide(chosen, verdict)), {
          class: "primary",
        }),
        button("Cancel", () => dialog.close(), { autofocus: true }),
      ),
    )
    view.append(dialog)
    dialog.showModal()
  }

  const handleKey = keyHandler({
    a: (event) => decideOpen("approve", event),
    r: (event) => decideOpen("reject", event),
    e: edit,
    u: undo,
    x: () => open && toggle(open),
    j: () => move(1),
    k: () => move(-1),
  })

  await queue
  await load({ rescan: true })
  show(items.find((item) => item.memory && item.memory === query.memory) ?? items.find(hasDraft) ?? items[0])
  onKey((event) => view.isConnected && !view.querySelector("dialog[open]") && handleKey(event))
  return [h("h1", "Inbox"), view]
}
