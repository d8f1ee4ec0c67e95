// What waits for a person, decided by keyboard.
import { acting, ask, drawing, toast } from "./daemon.js"
import { diff } from "./diff.js"
import { address, button, chip, counted, empty, h, isTyping, put } from "./dom.js"

const LIMIT = 200

export async function inbox(_, onKey) {
  const place = h("div")
  const draw = drawing(place)
  const parts = ["memories", "facts"]
  let items = []
  let at = 0
  let isCut = false

  const load = () =>
    draw(async () => {
      ;({ items, cut: isCut } = await ask("review", { parts, limit: LIMIT }))
      at = Math.max(Math.min(at, items.length - 1), 0)
      return drawn()
    })
  const choose = (next, editing = false) => {
    at = Math.max(Math.min(next, items.length - 1), 0)
    put(place, drawn(editing))
    place.querySelector("[autofocus]")?.focus()
  }
  const decide = async (verdict, text) => {
    const { notices } = await ask("decide", { id: items[at].id, verdict, text })
    toast([verdict === "approve" ? "Approved." : "Rejected.", ...notices].join(" "))
    await load()
  }
  const keys = {
    a: acting(() => decide("approve")),
    r: acting(() => decide("reject")),
    e: () => items[at].editable != null && choose(at, true),
    j: () => choose(at + 1),
    k: () => choose(at - 1),
  }

  function drawn(editing) {
    const deeper =
      !parts.includes("findings") &&
      button("Look for duplicates and weak memories", () => (parts.push("findings"), load()))
    if (!items.length)
      return [
        empty(
          "Nothing waits for you",
          "Proposed rules, conflicts between devices, doubtful facts and reviews that are due come here.",
          deeper,
        ),
      ]
    const row = (its, index) =>
      h(
        "li",
        button([chip(its.kind, "kind"), h("span.excerpt", its.text.slice(0, 200))], () => choose(index), {
          "aria-current": index === at && "true",
          autofocus: index === at && !editing,
        }),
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
        deeper,
      ),
      detail(items[at], editing),
    )
  }

  function detail(its, editing) {
    const [first, second] = its.sides
    const side = ({ label }, without) => h("div.side", h("h3", label), diff(first.text, second.text, without))
    const text = h("textarea", { rows: 6, autofocus: true, "aria-label": "Text", required: true }, its.editable)
    const save = acting(() => decide("approve", text.value))
    const onkeydown = (event) =>
      event.key === "Escape" ? choose(at) : event.key === "Enter" && (event.ctrlKey || event.metaKey) && save(event)
    const control = (label, key, more) => button([label, h("kbd", key)], keys[key], more)
    return h(
      "section.card.detail",
      h(
        "p.meta",
        chip(its.kind, "kind"),
        its.memory ? h("a", { href: address("/memory", { address: its.memory }) }, its.source) : its.source,
      ),
      second ? h("div.sides", side(first, "ins"), side(second, "del")) : h("p.text.lead", its.text),
      h(
        "ul.reasons",
        its.reasons.map((reason) => h("li", reason)),
      ),
      editing
        ? h(
            "form",
            { onsubmit: save, onkeydown },
            text,
            h(
              "div.row.actions",
              h("button.primary", "Approve this text", h("kbd", "Ctrl+Enter")),
              button("Cancel", () => choose(at)),
            ),
          )
        : h(
            "div.row.actions",
            control("Approve", "a", { class: "primary" }),
            its.editable != null && control("Edit", "e"),
            control("Reject", "r"),
          ),
    )
  }

  onKey((event) => {
    const key = { ArrowDown: "j", ArrowUp: "k" }[event.key] ?? event.key
    // A key that is held down must not decide on what has not been read.
    if (!items.length || isTyping(event) || !Object.hasOwn(keys, key) || (event.repeat && "ar".includes(key))) return
    event.preventDefault()
    keys[key]()
  })
  await load()
  return [h("h1", "Inbox"), place]
}
