-- The jobs of a round. They write only `round.changing` roots, and read only `round.steady` ones.
local Script = require "generator.script"
local access = require "generator.access"
local templates = require "generator.templates"

local jobs = {}

local body

-- B is a body. The round must outwait those that are `detached`.
local CHILDREN <const> = {
  "r = r + sched.submit(function() B return r end):get()",
  "for _, child in ipairs(sched.all { function() B return r end, function() B return r end }) do "
    .. "r = r + child:get() end",
  "do local mine = 0; sched.submit(function() mine = mine + 1; B end):get(); r = r + mine end",
  "do local mine = new(0); sched.submit(function() note(); bump_all(K, mine) end):get(); r = r + mine.n end",
  "do local made = sched.submit(function() B return new(r) end); bump(made:get(), K); r = r + made:get().n end",
  "do local child = sched.submit(function() B error { r } end, ON_PURPOSE); "
    .. "r = r + select(2, pcall(child.get, child))[1] end",
  "do local parts, list = {}, {}; for j = 1, 3 do list[j] = function() B parts[j] = r + j end end "
    .. "sched.all(list); r = r + parts[1] + parts[3] end",
  detached = {
    "sched.after(0, function() B end)", "sched.every_delay(0, 1e-5, function() B end, { times = 2 })",
  },
}

local function child(script, round, writes, depth)
  local list = round.detached and script:chance(50) and CHILDREN.detached or CHILDREN
  return script:fill(script:pick(list), { B = function() return body(script, round, writes, depth + 1) end })
end

-- Statements that leave a number in `r`.
function body(script, round, writes, depth)
  local parts = { "note(); local r = 0;" }
  local function add(statement) parts[#parts + 1] = Script.optional(statement .. ";") end
  for _ = 1, script:random(3) do
    if writes and #round.changing > 0 and script:chance(70) then
      add(access.write(script, script:pick(round.changing)))
    elseif #round.steady > 0 and script:chance(70) then
      add("r = r + " .. access.read(script, script:pick(round.steady)))
    else
      add("do " .. script:fill(script:pick(templates.PRIVATE)) .. " end")
    end
    if script:chance(4) then add "sched.sleep(0)" end
    if round.children and script:chance(depth == 0 and 20 or depth == 1 and 8 or 0) then
      add(child(script, round, writes, depth))
    end
  end
  return table.concat(parts, "\n  ") .. "\n  "
end

local ENDINGS <const> = {
  "return r, nil, K, nil", "return table.unpack({ r }, 1, 30)", "return new(r), money(r)", "error { code = r }",
  "error('failed ' .. r, 0)", "error(money(r))", "return function() return r end", "return config, config.retry",
}

local ENDINGS_WITH_ROOT <const> = {
  "return r, T", "return { r, { T } }", "error { r, T }", "error(T)",
  "local t = T; return function() return r + t.n end",
}

local IMMOVABLE_ENDINGS <const> = {
  "return io.tmpfile():write(r)", "local f = io.tmpfile(); f:write(r); error { file = f }",
  "return coroutine.create(function() return r end)", "return coroutine.wrap(function() return r end)",
  "return { next = tostring(r):gmatch '.+' }", "return setmetatable({ r }, { __mode = 'v' })",
}

local function ending(script)
  local root = script:pick(script.roots)
  if script:chance(60) then return "return r" end
  if script.uses.immovable and script:chance(40) then return script:pick(IMMOVABLE_ENDINGS) end
  if not root.routes or script:chance(40) then return script:fill(script:pick(ENDINGS)) end
  return script:fill(script:pick(ENDINGS_WITH_ROOT), { T = access.table(script, root) })
end

local function options(script, last_statement)
  local list = {}
  if last_statement:find "^error" or last_statement:find "; error" then list[1] = "name = ON_PURPOSE.name" end
  if script:chance(6) then list[#list + 1] = script:pick { "group = 'a'", "group = 'b'", "on = 'home'" } end
  return table.concat(list, ", ")
end

local function one_shot(script, round, writes)
  local last = ending(script)
  script:emit_optional("for i = 1, %d do local own = { i }\n"
    .. "tasks[#tasks + 1] = sched.after(%s, function() %sr = r + own[1]; %s end, { %s }) end",
    script:pick { 1, 1, 2, 3 }, script:pick { "0", "0", "1e-4" }, body(script, round, writes, 0), last,
    options(script, last))
end

function jobs.reader(script, round) one_shot(script, round, false) end
function jobs.writer(script, round) one_shot(script, round, true) end

function jobs.periodic(script, round)
  script:emit_optional("for i = 1, %d do local own = { i }; seen[#seen + 1] = own\n"
    .. "tasks[#tasks + 1] = sched.%s(0, 1e-5, function() %s%s end, { times = 3, %s }) end",
    script:pick { 1, 1, 2 }, script:pick { "every_rate", "every_delay" }, body(script, round, script:chance(40), 0),
    script:pick { "own[1] = own[1] + 1; own[2] = r", "tally:incr('periodic', r // 1 | 0)" }, options(script, ""))
end

--- Captures only libraries, so it may start at the call. It must not race with a late change.
function jobs.uncaptured(script, round)
  if round.late then return jobs.reader(script, round) end
  local root = script:pick(script.roots)
  local read = script.settings[root] and not round.changing[root] and access.read(script, root) or "#('x'):rep(3)"
  script:emit_optional("tasks[#tasks + 1] = sched.submit(function() return %s end)", read)
end

-- Where stores go: a declaration, and the expression for the table.
local TARGETS <const> = {
  { "local out = {}", "out" }, { "local out = {}", "out" }, { "local out = { 7, 8, 9, same = 0 }", "out" },
  { "outK = {}", "outK" }, { "local out = { rows = {} }", "out.rows" },
  { "local out = setmetatable({}, { __newindex = function(t, k, v) rawset(t, k, { v }) end })", "out" },
  { "local out = setmetatable({}, { __newindex = {} })", "out" },
}

-- Job i of several stores into O. Stores to one key are equal, or are ordered by a wait.
local STORES <const> = {
  "O[i] = r + i", "O[i] = r + i", "O['key' .. i] = { r, i }", "O[i], O[-i] = r, i", "rawset(O, i, r)",
  "O[i] = nil", "O[i] = r; O[i] = nil", "O[i] = i % 2 == 0 and r or nil", "O.same = K", "O.same = nil",
  "local t = new(r); O[i] = t; return t", "local t = { r }; O[i] = t; O[-i] = t; t[2] = i", "O[i] = config",
  "O[i] = 0; sched.sleep(0); O[i] = r", "O[i] = r; error { i }", "O[i] = function() return r end",
  "local function put(t, k, v) t[k] = v end put(O, i, r)", "O[i] = r; return O[i]", "O[i] = O",
  "O[i] = r; return sched.submit(function() note(); return O[i] end):get()",
  "O[i] = 0; sched.submit(function() note(); O[i] = r end):get(); O[-i] = r",
  "if i > 1 then mine[i - 1]:wait() end O.same = i", "O[i] = coroutine.wrap(function() return r end)",
  -- The order of appends is that of the jobs, so each job appends the same.
  "O[#O + 1] = K", "table.insert(O, { K }); O[#O + 1] = K", "table.insert(O, tostring(K))", "O[#O + 1] = #O",
  "table.insert(O, 1, K)",
}

function jobs.storers(script, round)
  local target, number = script:pick(TARGETS), script:unique()
  local out = target[2]:gsub("K", number)
  local store = script:fill(script:pick(STORES), { O = out })
  script:emit("%sdo %s; local mine = {}; seen[#seen + 1] = %s", Script.OPEN, target[1]:gsub("K", number), out)
  script:emit("for i = 1, %d do mine[i] = sched.submit(function() %s%s end, { %s })",
    script:random(3) + 1, body(script, round, false, 0), store, options(script, store))
  script:emit("tasks[#tasks + 1] = mine[i] end")
  if script:chance(15) then
    script:emit_optional("tasks[#tasks + 1] = sched.submit(function() note(); sched.all(mine); "
      .. "return %s[1], %s.same end)", out, out)
  end
  script:emit("end%s", Script.CLOSE)
end

--- Reads a changing root, once every job before it has ended.
function jobs.observer(script, round)
  script:emit_optional("do local writers = table.move(tasks, 1, #tasks, 1, {})\n"
    .. "tasks[#tasks + 1] = sched.submit(function() note()\n"
    .. "  for _, task in ipairs(writers) do task:wait() end\n  return %s end) end",
    access.read(script, script:pick(round.changing)))
end

return jobs
