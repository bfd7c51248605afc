id: awkward-text
description: Quotes, line breaks, markup and template signs pass through as text.
level: L1
tags: [scripted]
input: Save my note, then read it back.
tools:
  save_note:
    params: {text: string}
    returns: "Saved: ${{ args.text }}"
script:
  - call: {save_note: {text: "She said \"a < b && c\"\n\tC:\\temp {{ user.name }} {% if %} 🙂"}}
  - sees: ["a < b && c", "{{ user.name }} {% if %}", 🙂]
    say: "Your note ends: {{ user.name }} {% if %} 🙂"
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "{{ user.name }} {% if %} 🙂"}}
