-- Fresh databases of each kind, for the specs, the stress test and the benchmark.
local stores = {}

local function quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

local function output_of(shell)
  local pipe = assert(io.popen(shell))
  local output = pipe:read "a"
  assert(pipe:close(), "failed: " .. shell)
  return (output:gsub("\n$", ""))
end

stores.output_of = output_of

local POSTGRES <const> = output_of "pwd" .. "/spec/durable/postgres"

---@class Store
---@field name string
---@field fresh fun(): string where an empty database is
---@field client fun(where: string): string a shell command that runs the SQL on its standard input
---@field sql fun(where: string, text: string): string
---@field control? string a shell command that takes pg_ctl's arguments
---@field close fun()

local function finish(store)
  function store.sql(where, text)
    return output_of(("printf %%s %s | %s"):format(quote(text), store.client(where)))
  end
  return setmetatable(store, { __close = store.close })
end

---@return Store
function stores.sqlite()
  local folder, count = output_of "mktemp -d", 0
  return finish {
    name = "sqlite",
    fresh = function()
      count = count + 1
      return ("%s/%d.db"):format(folder, count)
    end,
    client = function(where) return "sqlite3 -init /dev/null -batch -bail -cmd '.timeout 60000' " .. quote(where) end,
    close = function() os.execute("rm -rf " .. quote(folder)) end,
  }
end

--- The server also stops if this process dies.
---@return Store
function stores.postgres()
  local folder, count = output_of "mktemp -d", 0
  local function call(verb) return ("sh %s %s %s"):format(quote(POSTGRES), verb, quote(folder)) end
  local lifeline = assert(io.popen(call "serve", "w"))
  output_of(("until [ -e %s/ready ]; do [ -d %s ] || exit; sleep 0.02; done")
    :format(quote(folder), quote(folder)))

  local address = "postgresql://sched@/postgres?port=5432&host=" .. folder
  local store = { name = "postgres", control = call "control", close = function() lifeline:close() end }
  local psql = quote(output_of "pg_config --bindir" .. "/psql")
  function store.client(where)
    return psql .. " --no-psqlrc --quiet --tuples-only --no-align -v ON_ERROR_STOP=1 " .. quote(where)
  end
  function store.fresh()
    count = count + 1
    if count % 100 == 1 then
      local statements = {}
      for i = 0, 99 do statements[i + 1] = ("CREATE SCHEMA q%d"):format(count + i) end
      store.sql(address, "BEGIN;" .. table.concat(statements, ";") .. ";COMMIT")
    end
    return address .. "&options=-csearch_path%3Dq" .. count
  end
  return finish(store)
end

--- The same PostgreSQL, behind a pooler in transaction mode that stops with it.
---@param server Store
---@return Store
function stores.pooled(server)
  output_of((server.control:gsub(" control ", " pool ")))
  local function fresh() return (server.fresh():gsub("/postgres%?(.*)&options=.*%%3D(.*)", "/%2?%1/pool")) end
  return setmetatable({ fresh = fresh }, { __index = server })
end

return stores
