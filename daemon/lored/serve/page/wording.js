// Puts the daemon's errors in the terms of the page. They name a request's fields between backticks, as agents and
// programs send them, but a person sees only the labels of controls.

// Quoted text is a user's own. It is matched only so that any backticks and full stops in it are left alone.
const QUOTED = /(?<!\w)(?:".*"|'[^']*')(?!\w)/.source
const FIELD = new RegExp(`${QUOTED}|\`([a-z_]+)(?:\\[\\d+\\])?\``, "g")
const SENTENCE = new RegExp(`(?:${QUOTED}|.)+?(?:\\.(?= [A-Z\`])|$)`, "gs")
const ELSEWHERE = "The command line has more options for this: see `lorectl help`."

function labelOf(field) {
  const label = [...document.getElementsByName(field)].find((control) => control.labels?.length)?.labels[0]
  return label && (label.querySelector("span") ?? label).textContent.trim()
}

const lacksControl = (sentence) => [...sentence.matchAll(FIELD)].some(([, field]) => field && !labelOf(field))

function withLabels(sentence) {
  return sentence.replace(FIELD, (whole, field) => {
    if (!field) return whole
    return labelOf(field) ? `“${labelOf(field)}”` : field.replaceAll("_", " ")
  })
}

// An error's first sentence gives the cause, and always stays. Advice that no control here can follow is replaced.
export function forPage(message) {
  const [cause = "", ...advice] = message.match(SENTENCE) ?? []
  const worded = [cause, ...advice.filter((sentence) => !lacksControl(sentence))].map(withLabels).join("")
  return [cause, ...advice].some(lacksControl) ? `${worded} ${ELSEWHERE}` : worded
}
