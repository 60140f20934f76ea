// No callback is given, because one would make spider copy every page into JavaScript.
const [library, url] = process.argv.slice(2);
const { Website } = require(library);

new Website(url).withRespectRobotsTxt(true).build().crawl().then(() => process.exit(0));
