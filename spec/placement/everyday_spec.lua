-- Scripts as people write them. Each must get plain Lua's result, and reach the workers.
local holds = require "spec.support.script".holds_in_both

-- Four jobs run `job`, with `i` from 1 to 4.
local function runs(placement, setup, job, afterwards)
  return holds(([[
    %s
    local tasks = {}
    for i = 1, 4 do tasks[i] = sched.submit(function() %s end) end
    assert(sched.run())
    for _, task in ipairs(tasks) do assert(placed(task) == %q, placed(task)) end
    assert(%s)
  ]]):format(setup, job, placement, afterwards or "true"))
end

local ACCOUNT <const> = [[
  local Account = {}
  Account.__index = Account
  Account.__tostring = function(self) return "balance " .. self.balance end
  function Account.new(balance) return setmetatable({ balance = balance }, Account) end
  function Account:deposit(n) self.balance = self.balance + n; return self end
]]

describe("jobs that only read run anywhere", function()
  it("with a logger", runs("any", [[
    local log, LEVELS = { level = "info", out = io.stderr }, { debug = 1, info = 2 }
    for name, rank in pairs(LEVELS) do
      log[name] = function(format, ...)
        if rank < LEVELS[log.level] then return end
        local caller = debug.getinfo(2, "Sl")
        log.out:write(os.date "%X ", caller.short_src, " ", format:format(...), "\n")
      end
    end
    function log.set_level(level) log.level = level end
  ]], [[log.info("job %d", i); log.debug "hidden"]]))

  it("with settings that they merge into their own", runs("any", [[
    local defaults = { retries = 3, headers = { accept = "*/*" } }
    local function merge(into, from)
      for k, v in pairs(from) do
        if type(v) == "table" then into[k] = merge({}, v) else into[k] = v end
      end
      return into
    end
  ]], "local options = merge({}, defaults); options.retries = i; options.headers.id = i",
    "defaults.retries == 3 and not defaults.headers.id"))

  it("with settings that they copy deeply and then change", runs("any", [[
    local defaults = { headers = { accept = "*/*" } }
    local function copy(original)
      local kind, result = type(original), original
      if kind ~= "table" then return original end
      result = {}
      for k, v in pairs(original) do result[k] = copy(v) end
      return setmetatable(result, getmetatable(original))
    end
  ]], "copy(defaults).headers.id = i", "not defaults.headers.id"))

  it("with objects of their own", runs("any", ACCOUNT, "assert(Account.new(i):deposit(1))"))

  it("with a shared object", runs("any", ACCOUNT .. "local account = Account.new(1)",
    "assert(tostring(account) == 'balance 1')"))

  it("with a class whose constructor sets __index", runs("any", [[
    local Base = {}
    function Base:new(o) o = o or {}; self.__index = self; return setmetatable(o, self) end
    function Base:name() return self.label end
    local shared = Base:new { label = "shared" }
  ]], "assert(shared:name() == 'shared' and Base:new { label = i }:name() == i)"))

  it("with a list that they copy and sort", runs("any", [[
    local rows = { { n = 2 }, { n = 1 } }
  ]], [[
    local copy = {}
    for k, row in ipairs(rows) do copy[k] = row end
    table.sort(copy, function(a, b) return a.n < b.n end)
    assert(copy[1].n == 1)
  ]], "rows[1].n == 2"))

  it("with a table of handlers", runs("any", [[
    local handlers = { function(x) return x end, function(x) return -x end }
    local function retry(f, ...)
      for _ = 1, 3 do
        local ok, value = xpcall(f, debug.traceback, ...)
        if ok then return value end
      end
    end
  ]], "assert(retry(handlers[i % 2 + 1], i))"))

  it("with the script's arguments and environment", runs("any", "",
    "assert(arg[0] and os.getenv 'PATH' and _VERSION and package.config:sub(1, 1) == '/')"))

  it("with globals named through _G", runs("any", "_G.LIMIT = 3",
    "assert(_G.LIMIT == 3 and _G.tostring(i))"))

  it("with a read-only table", runs("any", [[
    local config = setmetatable({}, { __index = { n = 1 }, __newindex = function() error "no" end })
  ]], "assert(config.n == 1)"))

  it("with strict globals", runs("any", [[
    LIMIT = 1
    setmetatable(_G, { __index = function(_, name) error("undeclared " .. name, 2) end })
  ]], "assert(LIMIT == 1)"))

  it("with a module that has a function to load files", runs("any", [[
    local util = { load = function(path) return dofile(path) end }
    function util.twice(n) return 2 * n end
  ]], "assert(util.twice(i) == 2 * i)"))
end)

describe("jobs that only store run anywhere", function()
  it("with tables that they unpack or select", runs("any", "local a, b = { {} }, {}",
    "table.unpack(a)[i] = i; select(2, nil, b)[i] = i", "#a[1] == 4 and #b == 4"))
end)

describe("jobs that share a change form a group", function()
  it("with an object", runs("pinned", ACCOUNT .. "local account = Account.new(0)",
    "account:deposit(i)", "account.balance == 10"))

  it("with objects in a list", runs("pinned",
    ACCOUNT .. "local all = { Account.new(0), Account.new(0) }",
    "for _, each in ipairs(all) do each:deposit(i) end", "all[2].balance == 10"))

  it("with a queue", runs("pinned", [[
    local queue = { first = 1, last = 0 }
    local function push(q, v) q.last = q.last + 1; q[q.last] = v end
    local function pop(q)
      local v = q[q.first]
      q[q.first], q.first = nil, q.first + 1
      return v
    end
  ]], "push(queue, i); push(queue, pop(queue))", "queue.last == 8 and queue.first == 5"))

  it("with a cache", runs("pinned", [[
    local misses = 0
    local squares = setmetatable({}, { __index = function(t, n)
      misses = misses + 1
      t[n] = n * n
      return t[n]
    end })
  ]], "assert(squares[i % 2])", "misses == 2"))

  it("with a memoised function", runs("pinned", [[
    local function memoise(f)
      local cache = {}
      return function(n) cache[n] = cache[n] or f(n); return cache[n] end
    end
    local square = memoise(function(n) return { n * n } end)
  ]], "return tostring(square(2))", "tasks[1]:get() == tasks[4]:get()"))

  it("with listeners", runs("pinned", [[
    local listeners, stats = {}, { n = 0 }
    local function emit(...) for _, f in ipairs(listeners) do f(...) end end
    listeners[1] = function(into, n) into.n = into.n + n end
  ]], "emit(stats, i)", "stats.n == 10"))

  it("with tables listed on the spot", runs("pinned", "local a, b = { n = 0 }, { n = 0 }",
    "for _, t in ipairs { a, b } do t.n = t.n + i end", "a.n == 10 and b.n == 10"))

  it("with a table passed among named arguments", runs("pinned", [[
    local stats = { n = 0 }
    local function record(args) args.into.n = args.into.n + args.n end
  ]], "record { into = stats, n = i }", "stats.n == 10"))

  it("with a table held by an object of their own", runs("pinned", [[
    local Client, stats = {}, { calls = 0 }
    Client.__index = Client
    function Client.new(s) local self = setmetatable({}, Client); self.stats = s; return self end
    function Client:call() self.stats.calls = self.stats.calls + 1 end
  ]], "Client.new(stats):call()", "stats.calls == 4"))

  it("with a table given to a callable one", runs("pinned", [[
    local stats = { n = 0 }
    local record = setmetatable({}, { __call = function(_, into, n) into.n = into.n + n end })
  ]], "record(stats, i)", "stats.n == 10"))

  it("with tables that they unpack or select", runs("pinned", "local a, b = { {} }, {}",
    "table.insert(table.unpack(a), 1, i); table.insert(select(2, nil, b), 1, i)", "#a[1] == 4 and #b == 4"))

  it("with settings that a merge may share", runs("pinned", [[
    local defaults = { headers = { accept = "*/*" } }
    local function merge(into, from)
      for k, v in pairs(from) do into[k] = type(v) == "table" and merge({}, v) or v end
      return into
    end
  ]], "merge({}, defaults).headers.id = i", "not defaults.headers.id"))

  it("with a date that os.time fills in", runs("pinned",
    "local date = { year = 2020, month = 2, day = 1 }", "os.time(date)", "date.yday == 32"))

  it("with a class that counts its instances", runs("pinned", [[
    local Thing = setmetatable({ count = 0 }, { __call = function(class)
      class.count = class.count + 1
      return setmetatable({}, class)
    end })
  ]], "Thing()", "Thing.count == 4"))

  it("with a Penlight list", runs("pinned", [[local list = require "pl.List" ()]],
    "list:append(i)", "#list == 4"))

  it("with an instance of a Penlight class", runs("pinned", [[
    local Counter = require "pl.class" ()
    function Counter:_init() self.n = 0 end
    function Counter:add(n) self.n = self.n + n end
    local counter = Counter()
  ]], "counter:add(i)", "counter.n == 10"))
end)
