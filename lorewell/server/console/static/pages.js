// Every page: what it is called, the operation that a key needs for it, and what draws it.

import { access } from "./api.js";
import { changesPage } from "./changes.js";
import { contextPage } from "./context.js";
import { deadLettersPage } from "./deadletters.js";
import { graphPage } from "./graph.js";
import { learningPage } from "./learning.js";
import { measuresPage } from "./measures.js";
import { memoriesPage } from "./memories.js";
import { pipelinePage } from "./pipeline.js";
import { proceduresPage } from "./procedures.js";
import { profilePage } from "./profile.js";
import { recallPage } from "./recall.js";
import { reviewPage } from "./review.js";
import { schemaPage } from "./schema.js";
import { timelinePage } from "./timeline.js";
import { trackedPage } from "./tracked.js";
import { usersPage } from "./users.js";

const pageOf = (of) => (title, needs, draw, about) => {
  return { name: title.toLowerCase().replaceAll(" ", "-"), of, title, needs, draw, about };
};
const [ofStore, ofTenant, ofUser] = ["store", "tenant", "user"].map(pageOf);

export const PAGES = [
  ofStore("Users", "users", usersPage, "Choose whose memory to look at."),
  ofStore("Pipeline", "status", pipelinePage, "What is waiting, and what each night did."),
  ofStore("Dead letters", "letters", deadLettersPage, "Rows that could not be taken in, and why."),
  ofStore("Measures", "measures", measuresPage, "How well memory serves, day by day."),
  ofTenant("Learning", "rankers", learningPage, "Rankers and data sets made from feedback."),
  ofTenant("Review", "proposals", reviewPage, "What one user taught, and whether others get it."),
  ofTenant("Schema", "schemas", schemaPage, "The types of fact that this tenant has declared."),
  ofUser("Profile", "profile", profilePage, "The facts that say who this is, as they stand now."),
  ofUser("Timeline", "memories", timelinePage, "When each fact held."),
  ofUser("Graph", "graph", graphPage, "The people, places and things that current facts link."),
  ofUser("Memories", "memories", memoriesPage, "All that is remembered, the latest first."),
  ofUser("Lists and totals", "overview", trackedPage, "What has added up, the latest first."),
  ofUser("Changes", "changes", changesPage, "What happened to each memory, and why."),
  ofUser("Procedures", "procedures", proceduresPage, "What their feedback has taught."),
  ofUser("Recall", "explain", recallPage, "Ask as a product would, and see why each result ranks."),
  ofUser("Context", "conversation", contextPage, "What a token budget keeps, and what it masks."),
];

/** The parameters of a page's address. The tenant defaults to that of the last user viewed. */
export function detailsOf(page, user, asked) {
  const tenant = access.rights.tenant || asked || user?.scope.tenant || "default";
  return { store: {}, tenant: { tenant }, user: { user: user?.key } }[page.of];
}
