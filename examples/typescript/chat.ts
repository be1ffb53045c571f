import { randomUUID } from "node:crypto";
import OpenAI from "openai";
import createClient from "openapi-fetch";
import type { paths } from "./lorewell.js"; // Written by `npm run types`.

const headers = { Authorization: `Bearer ${process.env.LOREWELL_API_KEY}` };
const well = createClient<paths>({ baseUrl: process.env.LOREWELL_URL, headers });

for (const content of ["I'm allergic to sesame.", "What could I cook tonight?"]) {
  const turn = { user_id: "ana", session_id: randomUUID() }; // Two conversations
  const prompt = await well.POST("/v1/prompt", { body: { history: [{ role: "user", content }], user_id: "ana" } });
  if (!prompt.data) throw new Error(prompt.error.message);
  const messages = prompt.data.messages as unknown as OpenAI.ChatCompletionMessageParam[];
  const { message } = (await new OpenAI().chat.completions.create({ model: "gpt-6.1-sol", messages })).choices[0];
  const answer = { ...turn, role: message.role, content: message.content, recall_id: prompt.data.recall_id };
  const sent = await well.POST("/v1/ingest", { body: { events: [{ ...turn, content }, answer] } });
  if (sent.error) throw new Error(sent.error.message);
  console.log(message.content);
}
