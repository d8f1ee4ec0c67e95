// Usage: node mcp_client.mjs PACKAGE stdio PROGRAM | http URL TOKEN
// Saves a memory and finds it again with one of the official TypeScript clients, and prints what it saw as JSON.
const [name, transportName, address, token] = process.argv.slice(2)

async function connect() {
  const isStateless = name === "client"
  const main = await import(isStateless ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js")
  const client = new main.Client({ name: "test", version: "1" }, isStateless ? { versionNegotiation: { mode: "auto" } } : {})
  if (transportName === "stdio") {
    const stdio = await import(`@modelcontextprotocol/${isStateless ? "client/stdio" : "sdk/client/stdio.js"}`)
    await client.connect(new stdio.StdioClientTransport({ command: address, env: process.env }))
  } else {
    const http = isStateless ? main : await import("@modelcontextprotocol/sdk/client/streamableHttp.js")
    const requestInit = { headers: { Authorization: `Bearer ${token}` } }
    await client.connect(new http.StreamableHTTPClientTransport(new URL(address), { requestInit }))
  }
  return client
}

const client = await connect()
const { tools } = await client.listTools()
await client.callTool({ name: "remember", arguments: { text: "Deploy with kamal", scope: "global", tags: ["ops"] } })
const found = await client.callTool({ name: "recall", arguments: { query: "deploying" } })
const refusal = await client.callTool({ name: "nothing", arguments: {} }).catch((error) => error.code)
const version = client.getNegotiatedProtocolVersion?.()
console.log(JSON.stringify({ version, tools: tools.length, found: found.content[0].text, refusal }))
await client.close()
