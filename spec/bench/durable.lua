-- Gives a contestant of the durable workloads a fresh database:
--   lua5.4 spec/bench/durable.lua CONTESTANT WORKLOAD
-- A workload's name is its work, and then its store.
local stores = require "spec.durable.stores"

local PROGRAMS <const> = {
  sched = "build/sched spec/bench/durable_sched.lua",
  sql = "build/bench/durable_sql",
  apscheduler = "/usr/bin/python3 spec/bench/durable_apscheduler.py",
}

local work, kind = arg[2]:match "^(.*)_(%a+)$"
local store <close> = stores[kind]()
local where = store.fresh()
assert(os.execute(("%s %s '%s' \"%s\" '%s'"):format(PROGRAMS[arg[1]], work, where, store.client(where), store.fresh())))
