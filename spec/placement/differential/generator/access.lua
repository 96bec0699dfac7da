-- Statements and expressions that use a root: a piece of state that jobs may share.
--
-- A root is either a table, with
--   routes   expressions for it
--   waiting  expressions for it that may wait for a task
--   class    the name of its metatable, if it has one
-- or something else, with
--   writes   statements that commute
--   reads    numbers
--   sets     statements that do not commute, if it has any
-- Either has `whole`, a list of expressions that only the script evaluates, when no job is left.
local Script = require "generator.script"
local templates = require "generator.templates"

local access = {}

--- An expression for a table root, or, unless `itself`, perhaps for its field `sub`.
function access.table(script, root, itself)
  local waits = #root.waiting > 0 and not script.must_not_wait
    and (#root.routes == 0 or script:chance(60))
  local expression = script:pick(waits and root.waiting or root.routes)
  if not itself and script:chance(25) then expression = "(" .. expression .. ").sub" end
  while script:chance(script.deviousness) do
    expression = "(" .. script:fill(script:pick(templates.DETOURS), { T = "(" .. expression .. ")" }) .. ")"
  end
  return "(" .. expression .. ")"
end

local function fill(script, template, root, itself)
  return script:fill(template, { T = function() return access.table(script, root, itself) end })
end

function access.write(script, root)
  local statement
  if root.writes then
    statement = fill(script, script:pick(root.writes))
  elseif root.class and script:chance(40) then
    local call = root.class == "Fancy" and script:chance(50) and "T(K)" or "T:add(K):add(1)"
    statement = fill(script, call, root, true)
  else
    statement = fill(script, script:pick(templates.WRITES), root)
  end
  local control = script:fill(script:pick(templates.CONTROLS), { S = "do " .. statement .. " end" })
  return Script.optional("do " .. control .. " end")
end

--- A change that must not race with any other use of the root.
function access.set(script, root)
  local sets = root.routes and { "table.sort(T.ranks, function(a, b) return a > b end)", "T.n = K" } or root.sets
  if not sets or root.routes and script:chance(60) then return access.write(script, root) end
  return Script.optional("do " .. fill(script, script:pick(sets), root) .. " end")
end

function access.read(script, root)
  if root.reads then return script:pick(root.reads) end
  if root.class and script:chance(30) then return fill(script, "T:total()", root, true) end
  return fill(script, script:pick(templates.READS), root)
end

--- Calls `use(script, root)` for code that must not wait. Gives nil if there is no such way to the root.
function access.without_waiting(script, use, root)
  if not root or root.routes and #root.routes == 0 then return nil end
  script.must_not_wait = true
  local code = use(script, root)
  script.must_not_wait = false
  return code
end

return access
