// Asks the host. Addresses are relative, so that the page works under any prefix.
const TIMEOUT_MS = 5000, RETRY_MS = 150, DATABASE_PATIENCE_MS = 1500;
const NOT_READ_YET = 202;

// Leaves out the values that are empty.
export const queryOf = values => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

// Null if the host's database does not answer. Throws if the host does not.
export async function ask(path, values) {
  for (let waited = 0; waited < DATABASE_PATIENCE_MS; waited += RETRY_MS) {
    const response = await fetch(`api/${path}?${queryOf(values)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    if (response.status !== NOT_READ_YET) return response.json();
    await new Promise(resolve => setTimeout(resolve, RETRY_MS));
  }
  return null;
}

// A map by id. Each task's `states` are those that the overview counted it under.
export async function askTasks(overview, ids) {
  const tasks = ids.length > 0 ? await ask("tasks", { ids: [...new Set(ids)].join() }) : [];
  const statesOf = id => Object.keys(overview.states).filter(state => overview.states[state].includes(id));
  return new Map(tasks.map(task => [task.id, { ...task, states: statesOf(task.id) }]));
}
