// Plain words for the names in lorewell/recall: of signals, of searches and of rules.

import { words } from "./format.js";

export const GROUPS = {
  match: "Overall match",
  words: "The question’s words",
  worth: "What it tells",
  facts: "Facts that it states",
  neighbours: "Nearby turns",
  who: "Who said it",
  time: "Timing",
  graph: "Linked names",
  knowledge: "General knowledge",
  manner: "Its wording",
  rules: "Rules",
};

const SEARCHES = {
  meaning: "meaning",
  keywords: "keywords",
  words: "similar words",
  blend: "match",
};
const SIDES = {
  "2_before": "two turns before",
  before: "the turn before",
  after: "the turn after",
  "2_after": "two turns after",
};
const OF_NEIGHBOUR = {
  ...SEARCHES,
  question: "a question",
  matching_question: "a matching question",
  words_with: "adds the question’s words",
};

const LABELS = {
  "match.rank": "places behind the best match",
  "match.rank_among_own": "places behind the user’s best turn",
  "match.turn_heat": "its whole turn matches",
  "words.unrivalled": "words matched best here",
  "words.singled_out": "words matched only here",
  "words.lead": "lead over the rest",
  "words.least_lead": "lead on its weakest word",
  "words.greatest_leads": "lead on its strongest words",
  "worth.informs": "tells something",
  "worth.lasts": "tells of something lasting",
  "worth.changes": "tells of a change",
  "worth.instructs": "gives an instruction",
  "worth.foreign": "not in English",
  "worth.is_answer": "a short answer",
  "worth.other_language": "in another language than the question",
  "worth.lasts_behind": "gap to the best lasting match",
  "worth.lasts_rank": "places behind the best lasting match",
  "facts.heat": "a fact is near the best",
  "facts.count": "facts stated",
  "facts.stands_alone": "a fact with no passage",
  "who.user": "the user’s own words",
  "who.named_speaker": "said by the person asked about",
  "who.other_speaker": "said by someone else",
  "time.in_period": "in the period asked about",
  "time.best_earlier": "a good match earlier",
  "time.best_later": "a good match later",
  "time.names_date": "names a date",
  "graph.names_anchor": "names the person asked about",
  "graph.linked": "linked through a name",
  "knowledge.broader": "names a broader class",
  "knowledge.narrower": "names a kind of it",
  "manner.asks": "asks a question",
};
for (const [search, label] of Object.entries(SEARCHES)) {
  for (const group of ["match", "facts"]) LABELS[`${group}.${search}`] = label;
  LABELS[`match.${search}_heat`] = `near the best in ${label}`;
}
for (const [side, where] of Object.entries(SIDES)) {
  for (const [name, label] of Object.entries(OF_NEIGHBOUR)) {
    LABELS[`neighbours.${name}_${side}`] = `${where}, ${label}`;
  }
}

const FINDINGS = {
  vector: "meaning",
  date: "its date",
  graph: "a linked name",
  knowledge: "general knowledge",
  neighbour: "a matching turn nearby",
  lasting: "something lasting",
  answer: "the question that it answers",
  short_answer: "rule: answers a matching question",
  identifier: "rule: holds the very id",
  chain: "rule: a chain of names",
  caution: "rule: something to avoid",
  period: "rule: in that period",
  in_period: "rule: a like turn in that period",
  foreign_words: "rule: shares words in another language",
  earlier_value: "rule: an earlier value",
  overview: "rule: a recap was asked for",
  verbatim: "rule: holds the very words",
  direct: "rule: a fact answers it",
  outdated: "rule: old news",
  profile: "rule: part of the profile",
  procedures: "rule: a standing instruction",
};

/** The remaining signals' names read well enough as they are: "first person", "denial". */
export const labelOf = (signal) => LABELS[signal] ?? words(signal.split(".").at(-1));

export function findingOf(path) {
  if (path.startsWith("replaces ")) return "rule: replaces a fact that matched";
  return FINDINGS[path] ?? path;
}
