// report.html finds traces among those that it holds. viewer/catalog.py does the same for a whole run.

const VIEWS_OF_HOST = [];

function listed(trace) {
  const failed = Object.keys(trace.verdicts).filter((name) => trace.verdicts[name].status === "fail");
  return { ...trace, failed, request: (trace.request ?? trace.task).slice(0, 100) };
}

function matcher({ text, task, outcome, criterion, status, field, value = "" }) {
  const reasons = (trace) => Object.values(trace.verdicts).map((verdict) => verdict.reason);
  const searchable = (trace) =>
    (trace.searchable ??= [trace.id, trace.task, trace.groups, stepsOf(trace), reasons(trace)]
      .flat(2)
      .join("\n")
      .toLowerCase());
  return (trace) =>
    (!task || trace.task === task) &&
    (!outcome || trace.outcome === outcome) &&
    (!field || trace.groups.some((group) => group[0] === field && group[1] === value)) &&
    (!(criterion || status) ||
      Object.entries(trace.verdicts).some(
        ([name, verdict]) => (!criterion || name === criterion) && (!status || resultOf(verdict) === status),
      )) &&
    (!text || searchable(trace).includes(text.toLowerCase()));
}

Object.assign(source, {
  home: "#overview",
  partial:
    traces.size < summary.traces &&
    `This page holds ${number(traces.size)} of the ${number(summary.traces)} traces: the review queue, the judge's mistakes
    and failures of each criterion first. The figures count them all, and judgekit view shows them all.`,

  async traces(filters) {
    const found = [...traces.values()].filter(matcher(filters));
    found.sort((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
    return { items: found.map(listed), cursor: null, total: found.length };
  },

  async pair({ id }) {
    const trials = [...traces.values()].filter((trace) => trace.task === traces.get(id)?.task).map(listed);
    return { ours: trials, theirs: trials };
  },
});
