// The Vercel AI SDK's part of record_frameworks.py.
async function record(question) {
  const ai = require("ai");
  const { z } = require("zod");
  const { createOpenAICompatible } = require("@ai-sdk/openai-compatible");
  const model = createOpenAICompatible({ name: "scripted", baseURL: process.env.OPENAI_BASE_URL })("gpt-4o");
  const execute = async ({ order_id }) => {
    if (order_id !== "A17") throw new Error("no such order");
    return "shipped";
  };
  const tools = { get_order: ai.tool({ inputSchema: z.object({ order_id: z.string() }), execute }) };
  const options = { model, tools, prompt: question, stopWhen: ai.stepCountIs(5) };
  const result = await ai.generateText(options);
  const asked = { id: "u", role: "user", parts: [{ type: "text", text: question }] };
  let reply;
  for await (reply of ai.readUIMessageStream({ stream: ai.streamText(options).toUIMessageStream() }));
  const ui = [asked, reply];
  console.log(JSON.stringify({ result, ui, model: await ai.convertToModelMessages(ui) }));
}

record(process.argv[2]);
