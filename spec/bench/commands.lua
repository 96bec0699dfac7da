-- Times the command, from its start to its exit:
--   build/sched spec/bench/commands.lua WORKLOAD
-- `crontab` checks crontabs of three sizes. `output` takes a program's million lines, in a function
-- and then in a log that is written to a file.
local SCHED <const>, LINES <const> = arg[-1], 1000000

local scratch = os.tmpname()

local function seconds_for(line)
  local began = sched.now()
  sched.exec({ "sh", "-c", line, SCHED, scratch }, { check = true })
  return sched.now() - began
end

local workloads = {}

function workloads.crontab()
  for _, size in ipairs { 10, 1000, 20000 } do
    local file = assert(io.open(scratch, "w"))
    for i = 1, size do file:write(("%d %d * * * job --id %d --date $(date +\\%%F)\n"):format(i % 60, i % 24, i)) end
    file:close()
    print(("ms_for_%d=%f"):format(size, 1000 * seconds_for '"$0" crontab --check "$1" >/dev/null'))
  end
end

function workloads.output()
  local count, began = 0, sched.now()
  sched.exec({ "seq", LINES }, { output = function() count = count + 1 end })
  print("function_seconds=" .. sched.now() - began)
  print("log_seconds=" .. seconds_for(([["$0" -e 'sched.submit(sched.command { "seq", %d })' 2>"$1"]]):format(LINES)))
  for _ in io.lines(scratch) do count = count + 1 end
  assert(count == 2 * LINES, "lines were lost")
end

workloads[arg[1]]()
os.remove(scratch)
