// Stalls in code whose name, source, pattern and title are Markdown, HTML and mentions.
'use strict';

process.title = '@all <b>#1</b>';

const { '@octocat `x` <img src=x>|[a](b)': stall } = {
  '@octocat `x` <img src=x>|[a](b)'(text) {
    return /^(a+)+(`@team ``|<i>www.a.test)?$/.test(text); // **bold** ``` #12 </code> :smile:
  },
};
for (const end = Date.now() + 300; Date.now() < end; ) stall(`${'a'.repeat(20)}!`);
setTimeout(() => {}, 200);
