# yaml-language-server: $schema=../../docs/workflow.schema.json
version: 1
name: triage
description: Sorts a support ticket, drafts an answer, and lets a person approve it.

state:
  ticket: {type: string, required: true}
  kind: {type: string}
  draft: {type: string}
  words: {type: integer}
  approved: {type: boolean}
  remark: {type: string}

nodes:
  classify:
    type: model
    prompt: "Is this support ticket a bug or a question?\n\n{{ ticket }}"
    choices: [bug, question]
    save: kind
  answer:
    type: model
    prompt: "Answer this customer in one sentence. {{ remark }}\n\n{{ ticket }}"
    save: draft
  investigate:
    type: agent
    agent: MARS
    prompt: "In one sentence, say what to check first. {{ remark }}\n\n{{ ticket }}"
    save: draft
  count:
    type: sandbox
    input: {text: draft}
    code: print(len(text.split()))
    save: words
  review:
    type: gate
    question: "Send these {{ words }} words?"
    details: "{{ draft }}"
    ok: approved
    comment: remark

edges:
  - {from: classify, to: investigate, when: "kind == 'bug'"}
  - {from: classify, to: answer, otherwise: true}
  - {from: investigate, to: count}
  - {from: answer, to: count}
  - {from: count, to: review}
  - {from: review, to: answer, when: not approved, max_visits: 3}
