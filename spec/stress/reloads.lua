-- Reloads as fast as it can while cron jobs fire every second: sched reloads.lua SECONDS
--
-- Each run must be for the second after its last one, and alone. Threads, descriptors and memory
-- must not grow.
local seconds = assert(tonumber(arg[1]), "usage: sched reloads.lua SECONDS")

local CRONS, WARM_UP, SAMPLES, SLACK_KIB = 40, 50, 50, 512

-- Each reload is logged, so they happen in a process that shows only what is wrong. It has one
-- arena, because glibc takes thousands of reloads to touch all of its others.
if arg[2] ~= "reload" then
  local result = sched.exec({ arg[-1], "--log-level", "warning", arg[0], arg[1], "reload" },
    { timeout = seconds + 120, env = { MALLOC_ARENA_MAX = "1" } })
  io.write(result.stdout, result.stderr)
  os.exit(result.ok and result.stderr == "")
end

local facts = sched.shared "facts"
local loads = facts:incr "loads"
if loads == 1 then facts:set("began", sched.now()) end

sched.submit(function() assert(facts:incr "one-shot" == 1, "a one-shot ran again") end)

for i = 1, CRONS do
  sched.cron("* * * * * *", function(task)
    assert(facts:incr("inside " .. i) == 1, "runs overlapped")
    local following = task:info().time
    assert(following == (facts:get(i) or following - 1) + 1, "a run was dropped or doubled")
    facts:set(i, following)
    facts:incr "runs"
    if i % 2 == 0 then sched.sleep(i / 1000) end
    facts:incr("inside " .. i, -1)
  end, { name = "cron " .. i, missed = "all", on = i % 4 == 0 and "home" or nil })
end

local function status_of(key)
  local file <close> = assert(io.open "/proc/self/status")
  return tonumber(file:read("a"):match(key .. ":%s*(%d+)"))
end

-- Old scripts may still be closing, so it is the least of many samples that counts.
local function sample(half)
  local listing = sched.exec { "ls", ("/proc/%d/fd"):format(status_of "Tgid") }
  for key, value in pairs {
    KiB = status_of "RssAnon",
    threads = status_of "Threads",
    descriptors = select(2, listing.stdout:gsub("\n", "")),
  } do
    facts:update(half .. key, function(least) return math.min(least or value, value) end)
  end
  return facts:incr(half .. "samples")
end

local function judge()
  local runs = facts:get "runs" or 0
  print(("%d reloads, %d cron runs"):format(loads - 1, runs))
  assert(runs >= CRONS * (math.floor(seconds) - 1), "the cron jobs have stopped")
  for key, slack in pairs { KiB = SLACK_KIB, threads = 8, descriptors = 16 } do
    local early, late = facts:get("early " .. key), facts:get("late " .. key)
    print(("%s: %d, and later %d"):format(key, early, late))
    assert(os.getenv "SANITIZER" and key == "KiB" or late <= early + slack, key .. " grew")
  end
end

sched.submit(function()
  local is_last = false
  if loads > WARM_UP + SAMPLES then
    is_last = sched.now() - facts:get "began" >= seconds and sample "late " >= SAMPLES
  elseif loads > WARM_UP then
    sample "early "
  end
  local _ <close> = setmetatable({}, { __close = function()
    os.execute(("kill -%s %d"):format(is_last and "TERM" or "HUP", status_of "Tgid"))
  end })
  if is_last then judge() end
end, { name = "step " .. loads, on = "home" })
