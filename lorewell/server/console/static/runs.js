// The log of runs, and what one of them changed and checked.

import { own } from "./api.js";
import { changesOfRun } from "./changes.js";
import { h } from "./dom.js";
import { capital, count, duration, moment, number, sum } from "./format.js";
import { paged } from "./live.js";
import { badge, card, empty, fold, gauge, meta, notice, table } from "./parts.js";
import { userLink } from "./users.js";

const changesOf = (report) => sum(Object.values(report.changes));
const tokensOf = ({ llm }) => llm.prompt_tokens + llm.completion_tokens;

/** Shows the chosen run above the log. `showLatest` drops the choice. */
export function runs() {
  let chosen = null;
  const choose = (run) => {
    chosen = run.started_at;
    region.reload();
  };
  const region = paged({
    limit: 7,
    fetch: (listing) => own("runs", { listing }),
    show(recent, { total, kept }) {
      const shown = recent.find((run) => run.started_at === chosen) ?? recent[0];
      const dropped = total >= kept && h("p.muted", `Only the last ${kept} runs are kept.`);
      return [
        details(shown),
        shown.held > 0 && held(shown),
        eachChange(shown),
        card("Runs", log(recent, shown, choose), dropped),
      ];
    },
    none: () => empty("No runs yet", ["Start one with ", h("code", "lorewell nightly"), "."]),
  });
  region.showLatest = () => {
    chosen = null;
    return region.restart();
  };
  return region;
}

function log(recent, shown, choose) {
  const link = (run) => {
    const marks = { "data-key": run.started_at, "aria-current": run === shown && "true" };
    return h("button.link", { ...marks, onclick: () => choose(run) }, moment(run.started_at));
  };
  return table(
    {
      Started: link,
      Outcome: outcome,
      "Users#": ({ report }) => number(report.users),
      "Changes#": ({ report }) => number(changesOf(report)),
      "Tokens#": ({ report }) => number(tokensOf(report)),
      "Took#": (run) => duration(run.seconds),
    },
    recent,
  );
}

function outcome({ failure, held }) {
  if (failure) return badge("failed", "bad");
  return held ? badge(`held ${number(held)} back`, "warn") : badge("done", "good");
}

function details(run) {
  const { report } = run;
  const title = `The run of ${moment(run.started_at)}`;
  if (run.failure) return card(title, notice("bad", run.failure));
  const ifAny = (amount, ...names) => amount > 0 && count(amount, ...names);
  return h(
    "div.halves",
    card(
      title,
      meta(
        count(report.users, "user"),
        ifAny(report.llm.facts, "fact from the LLM", "facts from the LLM"),
        ifAny(report.expired_events, "event expired", "events expired"),
        ifAny(report.reencoded_users, "user encoded again", "users encoded again"),
        ifAny(report.purged_files.length, "file purged", "files purged"),
      ),
      report.llm.problems.map((problem) => notice("warn", problem)),
      changes(run),
    ),
    card("Quality gates", gates(report)),
  );
}

function changes(run) {
  const counts = Object.entries(run.report.changes).sort((one, other) => other[1] - one[1]);
  if (!counts.length) return h("p.muted", "It changed nothing.");
  const [[, most]] = counts;
  const row = ([name, amount]) =>
    h("li", h("span", capital(name)), gauge(amount / most), h("span.number", number(amount)));
  return h("ul.counts", counts.map(row));
}

function eachChange(run) {
  if (!changesOf(run.report)) return null;
  const each = fold("Each change");
  // Finding a run's changes reads the whole change log, so they load only when opened.
  each.addEventListener("toggle", () => each.append(changesOfRun(run)), { once: true });
  return h("div.card", each);
}

function held({ started_at }) {
  const absent = (key) => [h("code", key), " is erased, or at another server"];
  const columns = {
    User: ({ key, scope }) => (scope ? userLink(scope) : absent(key)),
    Tenant: ({ scope }) => scope?.tenant,
    Cause: ({ cause }) => capital(cause),
  };
  const users = paged({
    limit: 10,
    fetch: (listing) => own("held_by_run", { started_at, listing }),
    show: (found) => table(columns, found),
    none: () => h("p.muted", "The log no longer has this run."),
  });
  return card("Held back", users);
}

function gates({ gates, data_docs }) {
  if (!gates.length) return h("p.muted", "Nobody was due, so nothing was checked.");
  const verdict = ({ failures, blocking }) =>
    failures
      ? badge(`${number(failures)} failed`, blocking ? "bad" : "warn")
      : badge("passed", "good");
  const list = (some) =>
    table({ Check: (it) => it.check, "Rows#": (it) => number(it.rows), "Result#": verdict }, some);
  const failed = gates.filter((gate) => gate.failures);
  const passed = gates.filter((gate) => !gate.failures);
  return [
    h("p.lead", `${passed.length} of ${count(gates.length, "check")} passed`),
    failed.length > 0 && list(failed),
    fold("Those that passed", list(passed)),
    data_docs && h("p.meta", "Data Docs: ", h("code", data_docs)),
  ];
}
