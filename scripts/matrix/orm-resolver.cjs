// Has jest take the ORMs from the folder that the matrix has fetched, and all else as usual.
const folder = process.env.MATRIX_ORMS;
const names = Object.keys(require(`${folder}/package.json`).dependencies);

module.exports = (request, options) => {
  const isFetched = names.some((name) => request === name || request.startsWith(`${name}/`));
  const isRedirected = isFetched && !options.basedir.startsWith(folder);
  return options.defaultResolver(request, isRedirected ? { ...options, basedir: folder } : options);
};
