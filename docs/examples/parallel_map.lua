-- Applies a function to each item of a list, on all cores.
-- Each job returns its result, so that `get` raises the error of one that fails.
local sched = require "sched"

local function parallel_map(f, items)
  local tasks, results = {}, {}
  for i, item in ipairs(items) do
    tasks[i] = sched.submit(function() return f(item) end)
  end
  for i, task in ipairs(tasks) do results[i] = task:get() end
  return results, tasks[1]:info().placement
end

local function count_primes(limit)
  local composite, count = {}, 0
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local counts, placement = parallel_map(count_primes, { 100, 1000, 10000, 100000 })
print(("%s (placement: %s)"):format(table.concat(counts, " "), placement))
