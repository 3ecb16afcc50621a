# Worker processes on this machine.
name: local
workers: null  # null: up to one a core, and none for a sweep that would be over before they started
dashboard_port: null  # on 127.0.0.1; 0 takes a free port; null: no dashboard
