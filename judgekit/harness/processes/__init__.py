"""Running an agent or a harness apart from judgekit: what to run, in which process, and how it is ended.

A `pool` in judgekit starts one `launcher`, which starts and kills workers. A worker loads the user's code and answers
requests. The launcher and each worker have a connection of their own to the pool, on loopback.
"""
