// The backlog, the LLM's tokens, and the recent runs.

import { action, ask, edited } from "./actions.js";
import { addressOf } from "./address.js";
import { get, may, own, v1Here } from "./api.js";
import { h } from "./dom.js";
import { count, number, sum } from "./format.js";
import { live } from "./live.js";
import { elsewhere, notice, tile } from "./parts.js";
import { runs } from "./runs.js";

export function pipelinePage() {
  const log = runs();
  const running = action("Run the night now", "nightly", () => runNight(log), { look: "primary" });
  return [h("div.corner", running), elsewhere("figures"), live(backlog), log];
}

async function backlog() {
  const [health, spending] = await Promise.all([get("../v1/health"), own("spending")]);
  const { store, kafka_lag, unsent_changes } = health;
  const memories = store && sum(Object.values(store.memories).flatMap(Object.values));
  const deadLetters = may("letters") && addressOf("dead-letters");
  return [
    health.problems.map((problem) => notice("bad", problem)),
    h(
      "div.tiles",
      store && [
        tile("Events", number(store.events), `as ${count(memories, "memory", "memories")}`),
        tile("Users due", number(store.users_due), `tonight, of ${number(store.users)}`),
        tile("LLM queue", number(store.llm_queue), "events that wait"),
        tile("Dead letters", number(store.dead_letters), "to replay or discard", deadLetters),
      ],
      kafka_lag !== undefined && tile("Kafka lag", number(kafka_lag), "messages not yet taken in"),
      unsent_changes !== undefined &&
        tile("Unsent changes", number(unsent_changes), "still to go to Kafka"),
      tokens(spending),
    ),
  ];
}

function tokens({ has_llm, cap, since_start, by_runs }) {
  if (!(has_llm || by_runs)) return tile("LLM tokens", "0", "no LLM is set");
  const limit = cap === null ? "no cap" : `each is capped at ${number(cap)}`;
  return [
    tile("LLM tokens", number(since_start), "by this server, since it started"),
    tile("Tokens of runs", number(by_runs), `over those below; ${limit}`),
  ];
}

function runNight(log) {
  const about = "This server does the work itself, so recalls may be slower until it is done.";
  return ask("Run the night now?", h("p", about), {
    confirm: "Run",
    // A run that fails is in the log too.
    submit: () => edited(v1Here("nightly").finally(log.showLatest), "The run has ended."),
  });
}
