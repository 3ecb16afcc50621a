# Workers in LSF jobs, one single-threaded process a core.
name: lsf
jobs: 4  # to keep queued or running
cores: 1  # of each job
memory: null  # of each job, such as 8GB; null: 2GB a core
walltime: "01:00:00"  # of each job, as [days-]hours:minutes:seconds; one that ends is replaced
queue: null  # null: the site's default
account: null  # on SGE and LSF, the project
interface: null  # the network interface that joins the nodes to this machine, such as ib0
directives: []  # further lines for the job's header
prologue: []  # shell commands to run before the workers start
tls: true  # with false, anyone on the cluster's network can run code as you
shared_folder: .  # seen by every node; holds the keys and logs while the sweep runs
dashboard_port: 0  # on 127.0.0.1; 0 takes a free port; null: no dashboard

# dask-jobqueue's own settings. Add any other with +, as in +cluster.local_directory=/scratch.
python: null  # the command that starts the workers' Python, as in a container; null: this one
job_directives_skip: []  # header lines that hold any of these texts are left out
scheduler_options: {}  # where this machine listens: +cluster.scheduler_options.interface, .host or .port
