// How the daemon is doing, and how much it is used.
import { acting, ask, drawing, toast } from "./daemon.js"
import { button, card, chip, command, counted, facts, h, memoryAddress, number, prose, svg, when } from "./dom.js"

const PLOTS = { sessions: "Sessions", injections: "Times told", characters: "Characters", fixes: "Fixes offered" }
const MOST_RULES = 30
const WATCH_MILLISECONDS = 2_000

export async function health(_query, _onKey, leftView) {
  const place = h("div.health")
  const draw = drawing(place)
  let status
  let isTrying = true
  const show = () =>
    draw(async () => {
      status = await ask("status")
      return drawn(status, await ask("activity"), isTrying && syncs(status), show)
    })
  await show()

  // A remote may have gone away since the daemon last tried it, so it is tried now.
  const tried = status && syncs(status) ? ask("backup").catch(() => null) : null
  tried?.then(() => {
    isTrying = false
    if (!leftView.aborted) show()
  })
  isTrying = Boolean(tried)

  // The view is drawn again only if its problems or its stores have changed, since drawing moves the focus.
  const gist = (state) => JSON.stringify(state && [state.problems, state.stores.map((store) => store.state)])
  const timer = setInterval(async () => {
    if (document.hidden) return
    const latest = await ask("status").catch(() => undefined)
    if (leftView.aborted || gist(latest) === gist(status)) return
    status = latest
    show()
  }, WATCH_MILLISECONDS)
  if (leftView.aborted) clearInterval(timer)
  leftView.addEventListener("abort", () => clearInterval(timer))
  return [h("h1", "Health"), place]
}

const syncs = (status) => status.stores.some((store) => store.url && store.state !== "paused")

function drawn(status, { days, folders, rules }, isTrying, redraw) {
  const { sessions, spend, stores } = status
  const sync = acting(async () => {
    const failed = (await ask("backup")).stores.filter((store) => store.failure)
    const why = failed.map((store) => `The ${store.name} store did not sync.`)
    toast(why.join(" ") || "Done.", { failed: failed.length > 0 })
    await redraw()
  })
  const tone = (state) => ({ synced: "kind", failing: "bad" })[state] ?? "plain"
  const storeRow = (store) => [
    store.name,
    [
      chip(store.state, tone(store.state)),
      store.ahead > 0 && h("p", `${counted(store.ahead, "change")} to send`),
      store.behind > 0 && h("p", `${counted(store.behind, "change")} to take in`),
      store.synced && h("p.quiet", "Last synced ", when(store.synced)),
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
      : h(isTrying ? "p.notice.card" : "p.notice.good", isTrying ? "Checking that sync works…" : "No problems."),
    !isTrying && stores.some((store) => store.failure) && h("p", button("Try to sync again", sync)),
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
        isTrying
          ? h("p.quiet", { "aria-busy": "true" }, "Syncing…")
          : stores.some((store) => store.url) && button("Sync now", sync, { name: "sync" }),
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
