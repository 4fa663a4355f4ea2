// The names and order of deployed workflows.

const byNumbers = new Intl.Collator("en", { numeric: true }).compare;

/** @param {{namespace: string, name: string}} workflow */
export const labelOf = ({ namespace, name }) => `${namespace}.${name}`;

/** @param {{namespace: string, name: string, version: string}} workflow */
export const referenceOf = (workflow) => `${labelOf(workflow)}@${workflow.version}`;

/** @param {any} definition */
export const isInCode = (definition) => Boolean(definition.document.metadata?.$code);

/** As semantic versions: a pre-release comes before its release. @param {string} one @param {string} other */
function byVersion(one, other) {
  const [oneRelease, onePre] = one.split("+")[0].split(/-(.*)/);
  const [otherRelease, otherPre] = other.split("+")[0].split(/-(.*)/);
  return byNumbers(oneRelease, otherRelease) || Number(!onePre) - Number(!otherPre) || byNumbers(onePre, otherPre);
}

/** By name, and the highest version first. @param {Page} page @returns {Promise<Api.Workflow[]>} */
export async function readWorkflows({ api }) {
  /** @type {{workflows: Api.Workflow[]}} */
  const { workflows } = await api.get("workflows");
  return workflows.sort((a, b) => byNumbers(labelOf(a), labelOf(b)) || byVersion(b.version, a.version));
}
