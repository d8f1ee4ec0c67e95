// The first view: what needs the user, what Lore has done for their agents, and what that has cost.
import { ask } from "./daemon.js"
import { card, command, counted, empty, h, memoryAddress, number, prose } from "./dom.js"
import { sessionRow } from "./sessions.js"

const MOST_COUNTED = 100
const MOST_SHOWN = 3
// With fewer sessions on either side of a warning, a comparison would mostly show chance.
const SESSIONS_TO_COMPARE = 5

export async function overview() {
  const [stats, inbox, status, { sessions }] = await Promise.all([
    ask("stats", { scope: "*" }),
    ask("review", { parts: ["memories", "facts"], limit: MOST_COUNTED }),
    ask("status"),
    ask("sessions", { limit: MOST_SHOWN }),
  ])
  const latest = sessions.map((session) => sessionRow(session))
  return [
    h("h1", "Home"),
    h(
      "div.overview",
      needs(inbox, status),
      stats.sessions
        ? [
            done(stats),
            h("div.pair", friction(stats.friction), h("div.overview", cost(stats, status.spend), kept(stats))),
            h("section", h("h2", "Latest sessions"), h("ul.rows", latest), link("/sessions", "All sessions")),
          ]
        : [firstSteps(status), kept(stats)],
    ),
  ]
}

const link = (href, label) => h("p", h("a", { href }, label))

function needs({ items, cut }, { problems }) {
  const count = cut ? `More than ${counted(items.length, "item")}` : counted(items.length, "item")
  return card(
    "What needs you",
    problems.slice(0, MOST_SHOWN).map((problem) => h("p.notice.bad", prose(problem.split("\n")[0]))),
    problems.length > 0 && link("/health", `See what to do about ${counted(problems.length, "problem")}`),
    items.length > 0 && [
      h("p", h("a.button.primary", { href: "/inbox" }, `${count} to review`)),
      h(
        "ul.waiting",
        items.slice(0, MOST_SHOWN).map((item) => h("li", h("span.excerpt", `${item.heading}: `, prose(item.text)))),
      ),
    ],
    !problems.length && !items.length && h("p.quiet", "Nothing waits for your review, and no problem is known."),
  )
}

function done({ sessions, injections, rules, fixes_offered: offered, fixes_worked: worked, fixes_failed: failed }) {
  const figure = (count, what, detail) => h("div", h("p.figure", number(count)), h("p", what), h("p.quiet", detail))
  const seen = `Lore saw ${counted(sessions, "session")} on this device in the last 90 days.`
  const unknown = `${number(offered - worked - failed)} had no recorded result`
  const fixes = offered
    ? `Of ${number(offered)} offered at an error, ${number(failed)} failed, and ${unknown}.`
    : "No error has had a known fix yet."
  const stopped = rules.reduce((sum, rule) => sum + rule.enforced, 0)
  const guards = rules.some((rule) => rule.binding)
    ? "Such a call is refused or held before it runs."
    : "No rule is set to stop calls."
  return card(
    "What Lore has done",
    h(
      "div.figures",
      figure(injections, "Times an agent was told something", seen),
      figure(worked, "Fixes after which the command worked", fixes),
      figure(stopped, "Times a rule stopped a call", guards),
    ),
  )
}

const friction = (obstacles) =>
  card(
    "What your agents keep running into",
    obstacles.length
      ? h("ol.obstacles", obstacles.map(obstacleRow))
      : h("p.quiet", "No failure has come up in more than one recorded session."),
  )

function obstacleRow({ text, memory, scope, sessions, failed_calls, warning }) {
  const where = scope === "global" ? "on this machine" : `in ${scope.replace(/^\w+::/, "")}`
  return h(
    "li",
    h("p", prose(text), memory && [" ", h("a", { href: memoryAddress(memory, scope) }, "Open")]),
    h("p.quiet", `${counted(failed_calls, "failed call")} in ${counted(sessions, "session")}, ${where}.`),
    warning && h("p.quiet", effectOf(warning)),
  )
}

function effectOf({ before, since }) {
  if (Math.min(before.sessions, since.sessions) < SESSIONS_TO_COMPARE)
    return "Lore now warns of it beforehand. There are too few sessions to tell whether that helps."
  const rate = (period) => `${number(period.failed_calls)} in ${counted(period.sessions, "session")}`
  return `Before Lore began to warn of it: ${rate(before)}. Since then: ${rate(since)}.`
}

function cost({ tokens, sessions }, spend) {
  const perSession = (count) => number(Math.round(count / sessions))
  const money = spend?.cost_total == null ? "" : `, costing ${spend.cost_total.toFixed(2)}`
  return card(
    "What it costs",
    h("p.figure", perSession(tokens.injected + tokens.tools), h("span.quiet", "tokens a session, on average")),
    h(
      "p.quiet",
      tokens.tools > 0 && `${perSession(tokens.tools)} of them describe Lore's tools. `,
      `This is an estimate, at ${tokens.characters_per_token} characters a token. `,
      spend ? `Lore's own model calls took ${counted(spend.tokens_total, "token")}${money}.` : "No provider is named, so Lore itself spends nothing.",
    ),
  )
}

const kept = ({ total }) =>
  card(
    "What it keeps",
    total ? link("/explore", counted(total, "memory", "memories")) : h("p.quiet", "No memories yet."),
    link("/memory", "Write a memory"),
  )

const firstSteps = (status) =>
  Object.keys(status.sessions.watching).length
    ? empty(
        "No agent has worked with Lore yet",
        "Start an agent as you always do. What it is told, what it keeps running into and what that costs show here.",
        ["If you have started one, check its hooks: ", command("lorectl doctor")],
      )
    : empty(
        "No agent has worked with Lore yet",
        "Wire Lore into your agents. What they are told, what they keep running into and what that costs show here.",
        command("lorectl init"),
      )
