title: Translate the greeting
goal: Greet people in French and German.
nodes:
  french:
    goal: Translate "Hello" into locale/fr.txt.
    writes: [locale/fr.txt]
    checks: [{file: locale/fr.txt}]
  german:
    goal: Translate "Hello" into locale/de.txt.
    writes: [locale/de.txt]
    checks: [{file: locale/de.txt}]
  index:
    goal: List the translations in locale/index.txt.
    needs: {french: [locale/fr.txt], german: [locale/de.txt]}
    writes: [locale/index.txt]
    checks: [{file: locale/index.txt, contains: [fr.txt, de.txt]}]
checks:
  - judge: Each translation is correct.
limits: {concurrency: 2}
