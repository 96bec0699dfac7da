-- One set of promises, kept by each store.
local stores = require "spec.durable.stores"

-- These use each kind of statement, so they are the ones to repeat behind a pooler.
local STATEMENTS <const> = { "storing", "recurring", "keys", "ordering", "outcomes", "schema" }
local THE_REST <const> = { "data", "handling", "failing", "command", "manual" }

local function keeps_promises(kind, get_store, ...)
  local scripts = require "spec.durable.scripts"(get_store)
  for _, parts in ipairs { ... } do
    for _, part in ipairs(parts) do
      describe("(" .. part .. ")", function()
        assert(loadfile(("spec/durable/promises/%s.lua"):format(part), "t", _ENV))(scripts, kind)
      end)
    end
  end
end

describe("a queue on sqlite", function()
  local store
  lazy_setup(function() store = stores.sqlite() end)
  lazy_teardown(function() store.close() end)
  keeps_promises("sqlite", function() return store end, STATEMENTS, THE_REST, { "sqlite" })
end)

describe("a queue on postgres", function()
  local store
  lazy_setup(function()
    store = stores.postgres()
    -- No spec cuts the power, and each makes its own tables.
    store.sql(store.fresh(), "ALTER SYSTEM SET fsync = off; SELECT pg_reload_conf()")
  end)
  lazy_teardown(function() store.close() end)
  keeps_promises("postgres", function() return store end, STATEMENTS, THE_REST, { "postgres", "connecting" })

  describe("behind pgbouncer #slow", function()
    local pooled
    lazy_setup(function() pooled = stores.pooled(store) end)
    keeps_promises("postgres", function() return pooled end, STATEMENTS)
  end)
end)

for _, kind in ipairs { "sqlite", "postgres" } do
  it("three hosts on " .. kind .. " keep to the model through kills and cuts #slow", function()
    local output = stores.output_of(('"$SCHED" spec/durable/model.lua %s 4 19'):format(kind))
    assert.matches("%d+ jobs in %d+ runs and 21 batches", output)
  end)
end
