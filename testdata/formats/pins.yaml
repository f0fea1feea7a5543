# Version 1 of the pins format. It must stay readable as it is.
version: 1
pins:
  - {match: "w*", spec: "[-,model]"}
  - match: x
    spec: "[data,?]"
rules:
  - {target: flash_attention, rule: "bqhd,bkhd,bkhd->bqhd", whole: [k, d]}
