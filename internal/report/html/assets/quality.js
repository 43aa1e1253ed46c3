// A cell's quality, and some of its saved replies. Their text only ever becomes text nodes.

/**
 * @typedef {{title: string, fault?: string, prompt?: string, reference?: string, reasoning?: string,
 *   text: string}} Reply
 */

/** @param {{quality?: Fact[]}} cell */
function qualityCard({ quality }) {
  if (!quality) return null;
  return card('Quality', factList(quality), note('The brackets hold 95% intervals. Failed requests are not graded.'));
}

/** @param {{replies?: Reply[]}} cell */
function repliesSection({ replies }) {
  if (!replies) return null;
  return el('section', { id: 'replies' },
    el('h2', {}, 'Some replies'),
    note('Those with a fault come first. All are in the cell’s replies.jsonl.'),
    el('div.stack', {}, replies.map(replyCard)));
}

/** @param {Reply} reply */
function replyCard(reply) {
  /** @type {[string, string | undefined][]} */
  const parts = [
    ['Prompt', reply.prompt],
    ['Right answer', reply.reference],
    ['Reasoning', reply.reasoning],
    ['Reply', reply.text || '(empty)'],
  ];
  const shown = parts.filter(([, text]) => text);
  return card(reply.title,
    reply.fault && el('p.warning', {}, reply.fault),
    el('dl.reply', {}, shown.flatMap(([name, text]) => [el('dt', {}, name), el('dd', {}, text)])));
}
