// A webpack loader that hands TypeScript's output and map on, as ts-loader does.
'use strict';

const ts = require('typescript');

module.exports = function load(source) {
  const { outputText, sourceMapText } = ts.transpileModule(source, {
    compilerOptions: { target: 'es2022', module: 'es2022', sourceMap: true },
  });
  const map = {
    ...JSON.parse(sourceMapText),
    sources: [this.resourcePath],
    sourcesContent: [source],
  };
  this.callback(null, outputText.replace(/^\/\/# sourceMappingURL=.*$/m, ''), map);
};
