"""A chat written for mem0. Only the import has changed. It needs OPENAI_API_KEY."""

from openai import OpenAI

from lorewell.integrations.mem0 import Memory  # In place of: from mem0 import Memory

with Memory() as memory:
    for text in ("I'm allergic to sesame.", "Suggest a dinner."):  # Each is a new conversation.
        found = memory.search(text, filters={"user_id": "ana"})["results"]
        known = "\n".join(each["memory"] for each in found)
        system = {"role": "system", "content": f"What you know of the user:\n{known}"}
        asked = {"role": "user", "content": text}
        reply = OpenAI().chat.completions.create(model="gpt-5-mini", messages=[system, asked])
        answer = {"role": "assistant", "content": reply.choices[0].message.content}
        memory.add([asked, answer], user_id="ana")
        print(answer["content"])
