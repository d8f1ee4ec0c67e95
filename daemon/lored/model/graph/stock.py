"""The schema that applies until a store has its own. Raise its version with any change."""

STOCK_SCHEMA = """\
{
  "version": 7,
  "node_types": {
    "person": {"props": {"name": "string", "handle": "string", "org": "string"}},
    "role": {"props": {"name": "string", "domain": "string"}},
    "skill": {"props": {"name": "string", "domain": "string", "level": "string"}},
    "domain": {"props": {"name": "string"}},
    "value": {"props": {"name": "string"}},
    "preference": {"props": {"name": "string"}, "id_prefix": "pref"},
    "goal": {"props": {"title": "string", "timeframe": "string", "status": "string"}},
    "service": {"props": {"name": "string", "lang": "string", "status": "string"}, "id_prefix": "svc"},
    "project": {"props": {"name": "string", "status": "string", "start_date": "string"}, "id_prefix": "prj"},
    "decision": {"props": {"title": "string", "status": "string", "decided_on": "string"}, "id_prefix": "dec"},
    "team": {"props": {"name": "string", "org": "string"}},
    "document": {"props": {"title": "string", "kind": "string"}, "id_prefix": "doc"},
    "tool": {"props": {"name": "string"}},
    "concept": {"props": {"name": "string"}}
  },
  "edge_types": {
    "depends_on": {"from": "service", "to": ["service", "tool"],
      "names": ["dependencies", "depends"], "inverse": ["dependents"]},
    "uses": {"from": ["service", "project", "team", "person"], "to": ["tool", "service"], "inverse": ["used_by"]},
    "part_of": {"from": "service", "to": "project", "names": ["project"], "inverse": ["services"]},
    "is_a": {"from": "service", "to": "domain"},
    "owns": {"from": ["person", "team"], "to": ["service", "project"],
      "inverse": ["owner", "owners", "owned_by"], "single": "to"},
    "contributes_to": {"from": "person", "to": "project", "inverse": ["contributors"]},
    "works_on": {"from": "person", "to": "project", "names": ["projects"]},
    "has_role": {"from": "person", "to": "role", "names": ["role", "roles"]},
    "has_skill": {"from": "person", "to": "skill", "names": ["skills"]},
    "pursues": {"from": "person", "to": "goal", "names": ["goals"]},
    "holds_value": {"from": "person", "to": "value", "names": ["values"]},
    "member_of": {"from": "person", "to": "team", "names": ["team", "teams"], "inverse": ["members"]},
    "collaborates_with": {"from": "person", "to": "person"},
    "prefers": {"from": "person", "to": "preference", "names": ["preferences"]},
    "decided_by": {"from": "decision", "to": ["person", "team"], "names": ["deciders", "decision_makers"]},
    "supersedes": {"from": "decision", "to": "decision", "inverse": ["superseded_by"]},
    "governs": {"from": "decision", "to": "*", "names": ["affects"], "inverse": ["governed_by"]},
    "in_domain": {"from": ["role", "skill"], "to": "domain"},
    "documents": {"from": "document", "to": ["service", "project", "decision", "domain"]},
    "relates_to": {"from": "*", "to": "*", "names": ["related"]},
    "mentions": {"from": "*", "to": "*"}
  }
}
"""
