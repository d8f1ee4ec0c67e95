// How the daemon is doing, and how much it is used.
import { acting, ask, drawing, toast } from "./daemon.js"
import { button, card, chip, command, counted, facts, h, memoryAddress, number, prose, svg, when } from "./dom.js"

const PLOTS = { sessions: "Sessions", injections: "Injections", characters: "Characters", fixes: "Fixes offered" }
const MOST_RULES = 30

export async function health() {
  const place = h("div")
  const draw = drawing(place)
  const show = () => draw(() => drawn(show))
  await show()
  return [h("h1", "Health"), place]
}

async function drawn(redraw) {
  const [status, { days, folders, rules }] = await Promise.all([ask("status"), ask("activity")])
  const { sessions, spend, stores } = status
  const sync = acting(async () => {
    const failed = (await ask("backup")).stores.filter((store) => store.failure)
    const why = failed.map((store) => `The ${store.name} store did not sync. ${store.failure.message}`)
    toast(why.join(" ") || "Done.", { failed: failed.length > 0 })
    await redraw()
  })
  const tone = (state) => ({ synced: "kind", failing: "bad" })[state] ?? "plain"
  const storeRow = (store) => [
    store.name,
    [
      chip(store.state, tone(store.state)),
      store.url && ` ${store.ahead} ahead, ${store.behind} behind`,
      store.synced && [", ", when(store.synced)],
      store.failure && h("p", prose(store.failure.message)),
    ],
  ]
  const cost = (amount) => (amount == null ? "" : `, costing ${amount.toFixed(2)}`)
  const watched = [
    ...Object.entries(sessions.watching),
    ...folders.map((folder, index) => [`documents ${index + 1}`, folder]),
  ]
  return [
    status.problems.length
      ? status.problems.map((problem) => h("p.notice.bad", prose(problem)))
      : h("p.notice.good", "No problems."),
    status.incidents.length > 0 &&
      card("Faults that Lore got over in the last day", h("ol.timeline", status.incidents.map(incidentRow).reverse())),
    h(
      "div.grid.plots",
      Object.entries(PLOTS).map(([name, title]) => plot(title, days, name)),
    ),
    rules.length > 0 && card("Rules", h("ol.timeline", rules.slice(0, MOST_RULES).map(ruleRow))),
    h(
      "div.grid",
      card(
        "Sync",
        facts(Object.fromEntries(stores.map(storeRow))),
        stores.some((store) => store.url) && button("Sync now", sync, { name: "sync" }),
        !stores.find((store) => store.name === "personal").url && [
          h("p.quiet", "Your own memories are only on this machine. To back them up:"),
          command("lorectl backup --init URL"),
        ],
      ),
      card(
        "Watchers",
        watched.length
          ? facts(Object.fromEntries(watched))
          : [h("p.quiet", "No agent or folder is watched."), command("lorectl init")],
      ),
      card(
        "Index",
        facts({
          Memories: status.memories == null ? "being indexed" : number(status.memories),
          Transcripts: `${number(sessions.sessions)}, with ${counted(sessions.passages, "passage")}`,
          Backlog: status.backlog ? counted(status.backlog, "file") : "none",
          Search: prose(status.search),
        }),
      ),
      card(
        "Spend",
        spend
          ? facts({
              Today: `${number(spend.tokens_today)} of ${counted(spend.daily_tokens, "token")}${cost(spend.cost_today)}`,
              "In all": `${counted(spend.tokens_total, "token")} in ${counted(spend.calls_total, "call")}${cost(spend.cost_total)}`,
            })
          : h("p.quiet", "Nothing. No model is named, so none is called."),
      ),
      card(
        "Daemon",
        facts({ Version: status.version, Started: when(status.started), Mode: status.mode, Home: status.home }),
      ),
      card(
        "Background work",
        h(
          "ul.jobs",
          { tabindex: 0, "aria-label": "Background work" },
          status.jobs
            .sort((a, b) => !a.failing_since - !b.failing_since)
            .map((job) =>
              h(
                "li",
                h("span", job.name),
                job.failing_since ? chip("failing", "bad") : job.last_success && when(job.last_success),
              ),
            ),
        ),
      ),
    ),
  ]
}

const ruleRow = (rule) =>
  h(
    "li",
    h("p", h("a", { href: memoryAddress(rule.id, rule.scope) }, rule.title), rule.binding && [" ", chip(rule.binding)]),
    h("p.quiet", `Sent ${number(rule.sent)}, broken ${number(rule.broken)}, enforced ${number(rule.enforced)}`),
  )

const incidentRow = (incident) =>
  h("li", h("p", prose(incident.text.replace(/\.?$/, "."))), h("p.quiet", when(incident.time)))

function plot(title, days, name) {
  const counts = days.map((day) => day[name])
  const [most, total] = [Math.max(...counts, 1), counts.reduce((sum, count) => sum + count, 0)]
  const bar = (day, index) => {
    const height = Math.max((40 * day[name]) / most, 1)
    return svg(
      day[name] ? "rect" : "rect.none",
      { x: index * 6, y: 40 - height, width: 4.5, height, rx: 1 },
      svg("title", `${day.day}: ${number(day[name])}`),
    )
  }
  const label = `${title}, by day, over ${days.length} days`
  return card(
    title,
    h("p.figure", number(total), h("span.quiet", ` in ${days.length} days`)),
    svg(
      "svg.bars",
      { viewBox: `0 0 ${days.length * 6} 40`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      days.map(bar),
    ),
  )
}
