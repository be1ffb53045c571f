from langchain_core.messages import convert_to_openai_messages as plain
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph

from lorewell import Lorewell
from lorewell.integrations.langgraph import LorewellStore


def chat(state, config):
    user, history = config["configurable"]["user_id"], plain(state["messages"])
    reply = ChatOpenAI(model="gpt-5-mini").invoke(well.prompt(history, user_id=user).messages)
    well.ingest(turn | {"user_id": user} for turn in (history[-1], plain(reply)))
    return {"messages": [reply]}


with Lorewell() as well:
    graph = StateGraph(MessagesState).add_node(chat).set_entry_point("chat")
    for text in ("I'm allergic to sesame.", "Suggest a dinner."):  # Each is a new conversation.
        graph.compile(store=LorewellStore(well)).invoke({"messages": text}, {"user_id": "ana"})
