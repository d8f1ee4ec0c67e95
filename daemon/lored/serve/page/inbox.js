// The inbox: items that wait for the user to approve or reject them, with keyboard shortcuts.
import { acting, ask, drafts, drawing, folderFor, toast } from "./daemon.js"
import { diff } from "./diff.js"
import { address, button, chip, counted, empty, h, isTyping, put } from "./dom.js"

const LIMIT = 200

// A draft's key uses the memory's id and not the item's, because the item's id changes whenever the memory does.
const draftOf = (item) => `inbox ${item.kind} ${item.memory}`

export async function inbox(query, onKey) {
  const place = h("div")
  const draw = drawing(place)
  const parts = ["memories", "facts"]
  let items = []
  let selected = 0
  let isCut = false
  let loads = 0

  const within = (index) => Math.max(Math.min(index, items.length - 1), 0)
  const load = () =>
    draw(async () => {
      const loadNumber = ++loads
      const reply = await ask("review", { parts, limit: LIMIT })
      if (loadNumber !== loads) return null
      // Replace `items` only now that they will be drawn, so shortcuts act on what is shown. Keep the selection.
      const chosen = items[selected]
      ;({ items, cut: isCut } = reply)
      const sameIndex = items.findIndex((item) => (chosen ? item.id === chosen.id : item.memory === query.memory))
      for (const name of drafts.keys())
        if (name.startsWith("inbox ") && !items.some((item) => draftOf(item) === name)) drafts.delete(name)
      selected = sameIndex < 0 ? within(selected) : sameIndex
      return drawn(document.activeElement.matches("textarea"))
    })
  const choose = (next, typing = false) => {
    selected = within(next)
    put(place, drawn(typing))
    place.querySelector("[autofocus]")?.focus()
  }
  const decide = acting(async (verdict, text) => {
    const item = items[selected]
    try {
      const cwd = item.memory ? await folderFor((await ask("read", { ids: [item.memory] })).items[0]) : null
      const { notices } = await ask("decide", { id: item.id, verdict, text, cwd })
      drafts.delete(draftOf(item))
      toast([verdict === "approve" ? "Approved." : "Rejected.", ...notices].join(" "))
    } catch (error) {
      if (error.code !== "not_found") throw error
      toast("Nothing was done: that item has changed, or was decided elsewhere.", { failed: true })
    }
    await load()
  })
  const isEditing = () => drafts.has(draftOf(items[selected]))
  const keys = {
    a: (event) => isEditing() || decide(event, "approve"),
    r: (event) => isEditing() || decide(event, "reject"),
    e() {
      if (items[selected].editable == null) return
      if (!isEditing()) drafts.set(draftOf(items[selected]), items[selected].editable)
      choose(selected, true)
    },
    j: () => choose(selected + 1),
    k: () => choose(selected - 1),
  }

  function drawn(typing) {
    const findingsButton =
      !parts.includes("findings") &&
      button("Look for duplicates and weak memories", () => (parts.push("findings"), load()))
    if (!items.length)
      return [
        empty(
          "Nothing waits for you",
          "Proposed rules, conflicts between devices, doubtful facts and reviews that are due come here.",
          findingsButton,
        ),
      ]
    const row = (item, index) =>
      h(
        "li",
        button(
          [
            chip(item.kind, "kind"),
            h("span.excerpt", ((item.kind === "proposal" && item.sides[1]) || item).text.slice(0, 200)),
          ],
          () => choose(index),
          {
            "aria-current": index === selected && "true",
            autofocus: index === selected && !(typing && isEditing()),
          },
        ),
      )
    return h(
      "div.split.listed",
      h(
        "div",
        h(
          "p.quiet",
          `${counted(items.length, "item")}${isCut ? " and more" : ""}. `,
          h("kbd", "j"),
          " ",
          h("kbd", "k"),
          " to move.",
        ),
        h("ul.rows", items.map(row)),
        findingsButton,
      ),
      detail(items[selected], typing),
    )
  }

  function detail(item, typing) {
    const [first, second] = item.sides
    const side = ({ label }, without) => h("div.side", h("h3", label), diff(first.text, second.text, without))
    const oninput = () => drafts.set(draftOf(item), text.value)
    const text = h("textarea", { rows: 6, autofocus: typing, "aria-label": "Text", required: true, oninput })
    text.value = drafts.get(draftOf(item)) ?? ""
    const save = (event) => decide(event, "approve", text.value)
    const cancel = () => (drafts.delete(draftOf(item)), choose(selected))
    const onkeydown = (event) =>
      event.key === "Escape" ? cancel() : event.key === "Enter" && (event.ctrlKey || event.metaKey) && save(event)
    const control = (label, key, attributes) => button([label, h("kbd", key)], keys[key], attributes)
    return h(
      "section.card.detail",
      h(
        "p.meta",
        chip(item.kind, "kind"),
        item.memory ? h("a", { href: address("/memory", { address: item.memory }) }, item.source) : item.source,
      ),
      second ? h("div.sides", side(first, "ins"), side(second, "del")) : h("p.text.lead", item.text),
      h(
        "ul.reasons",
        item.reasons.map((reason) => h("li", reason)),
      ),
      isEditing()
        ? h(
            "form",
            { onsubmit: save, onkeydown },
            text,
            h(
              "div.row.actions",
              h("button.primary", "Approve this text", h("kbd", "Ctrl+Enter")),
              button("Cancel", cancel),
            ),
          )
        : h(
            "div.row.actions",
            control("Approve", "a", { class: "primary" }),
            item.editable != null && control("Edit", "e"),
            control("Reject", "r"),
          ),
    )
  }

  onKey((event) => {
    const key = { ArrowDown: "j", ArrowUp: "k" }[event.key] ?? event.key
    // Ignore auto-repeat of "a" and "r", which would approve or reject items that the user has not read.
    if (!items.length || isTyping(event) || !Object.hasOwn(keys, key) || (event.repeat && "ar".includes(key))) return
    event.preventDefault()
    keys[key]()
  })
  await load()
  return [h("h1", "Inbox"), place]
}
